import { EventEmitter, once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "@playwright/test";
import { button, row, status, visit } from "../support/fixtures.ts";
import { addByNode, type NodeQueue, runByNode, test, untilNodeHasLooked } from "../support/node-queue.ts";
import type { Server } from "../support/server.ts";

const NOTE_RUN = 'concurrency = 20\ncommand = ["sh", "-c", "echo $JOBDECK_JOB_ID >>runs"]';

function runsByJobdeck(server: Server): string[] {
  return readFileSync(join(server.folder, "runs"), { encoding: "utf8", flag: "a+" }).split("\n").slice(0, -1);
}

async function addMany(server: Server, count: number): Promise<string[]> {
  const added = await server.api("POST", "/queues/mixed/jobs", Array(count).fill({ payload: {} }));
  return JSON.parse(added).map((job: { id: string }) => job.id);
}

async function untilDrained(server: Server): Promise<void> {
  const counts = async () => JSON.parse(await server.api("GET", "/queues/mixed")).counts;
  await expect.poll(counts, { timeout: 150_000 }).toMatchObject({ waiting: 0, active: 0, failed: 0 });
}

test.describe("@cluster-store", () => {
  test("a Node queue appears by itself, and its worker is seen and cancelled live", async ({
    page,
    server,
    nodeQueue,
  }) => {
    await visit(page, server.origin);
    const queue = await nodeQueue("EmailJobs");
    await queue.r.db(queue.db).tableCreate("users").run();
    await page.getByRole("link", { name: "EmailJobs", exact: true }).first().click();
    await addByNode(queue, { name: "From Node" });
    await row(page, "From Node").getByRole("link").click();

    let wasCancelled = false;
    queue.process(async (job: NodeQueue, _next: unknown, onCancel: NodeQueue) => {
      onCancel(job, () => {
        wasCancelled = true;
      });
      await job.updateProgress(40);
      await job.addLog({ rows: 10 }, "Imported rows");
    });
    await expect(page.getByRole("progressbar")).toHaveText("40%");
    await expect(page.getByRole("log")).toContainText("Imported rows");
    await button(page, "Cancel").click();
    await button(page, "Cancel job").click();
    await expect(status(page)).toContainText("Cancelled");
    await expect.poll(() => wasCancelled).toBe(true);
    expect(await server.api("GET", "/queues")).not.toContain("users");
    expect(await queue.r.db(queue.db).table("users").indexList().run()).toEqual([]);
  });

  test("each runs the other's jobs, and dates and unknown fields survive", async ({ server, nodeQueue }) => {
    const sendAfter = new Date("2030-01-31T09:00:00.123Z");
    const producer = await nodeQueue("work");
    const id = await addByNode(producer, {
      steps: [{ say: "::result 7" }],
      sendAfter,
      deep: { at: [sendAfter] },
    });
    const stored = async () => (await producer.getJob(id))[0];
    await expect.poll(async () => (await stored()).status).toBe("completed");
    const { payload } = JSON.parse(await server.api("GET", `/queues/work/jobs/${id}`));
    expect(payload.sendAfter).toBe(sendAfter.toISOString());
    await server.api("PATCH", `/queues/work/jobs/${id}`, { payload: { ...payload, added: true } });
    expect(await stored()).toMatchObject({ sendAfter, deep: { at: [sendAfter] }, added: true });

    const worker = await nodeQueue("idle");
    worker.process((job: NodeQueue, next: NodeQueue) => next(null, `${job.to} ${job.priority}`));
    const job = await server.add("idle", {
      payload: { to: "Ana", update: 1, status: "gold" },
      priority: "high",
    });
    await expect
      .poll(async () => JSON.parse(await server.api("GET", job.path)))
      .toMatchObject({ status: "completed", result: "Ana high", payload: { update: 1, status: "gold" } });
  });

  test("a retry, a run-now and a delay falling due wake an idle Node worker", async ({
    server,
    nodeQueue,
  }) => {
    const queue = await nodeQueue("idle");
    const runs = runByNode(queue);
    const job = await server.add("idle", { delay: "1d" });
    let wokenAt = 0;
    queue.on("reviewed", (_writer: string, { local }: { local: boolean }) => {
      if (!local) wokenAt = Date.now();
    });
    const wakers: [number, () => Promise<unknown>][] = [
      [0, () => server.api("POST", `${job.path}/delay`, { delay: 0 })],
      [0, () => server.api("POST", `${job.path}/retry`)],
      [3000, () => server.add("idle", { delay: "3s" })],
      [3000, () => addByNode(queue, { dateEnable: new Date(Date.now() + 3000) })],
    ];
    for (const [done, [delay, wake]] of wakers.entries()) {
      // Jobdeck goes by the store's clock, which it knows only to within a round trip.
      const dueAt = Date.now() + 0.9 * delay;
      await wake();
      // Node may still be about to look after an earlier change, so the run alone would not show the waking.
      await expect.poll(() => wokenAt).toBeGreaterThanOrEqual(dueAt);
      await expect.poll(() => runs.length).toBe(done + 1);
      await expect
        .poll(() => server.counts("idle"))
        .toMatchObject({ active: 0, completed: Math.max(1, done) });
    }
  });

  test("a delayed job that blocks a Node worker is pointed out", async ({ page, server, nodeQueue }) => {
    const queue = await nodeQueue("idle");
    const runs = runByNode(queue);
    const blocker = await server.add("idle", { priority: "high", delay: "1d" });
    const blocked = await server.add("idle");
    await visit(page, server.origin);
    const concerns = page.getByRole("region", { name: "Needs attention" });
    await expect(concerns).toContainText(/Blocked.*higher priority, due in 23h/);
    await untilNodeHasLooked(queue);
    expect(runs).toEqual([]);
    await server.api("PATCH", blocker.path, { priority: "low" });
    await expect.poll(() => runs).toEqual([blocked.id]);
    await expect(concerns).toContainText("Nothing needs attention");
    await expect(concerns.getByRole("listitem")).toHaveCount(0);
  });

  test("the Groups page says that Node workers know no groups", async ({ page, server, nodeQueue }) => {
    const runs = runByNode(await nodeQueue("idle"));
    await server.add("idle", { group: "acme" });
    await expect.poll(() => runs.length).toBe(1);
    await server.add("idle", { group: "acme", delay: "1d" });
    await visit(page, `${server.origin}/queues/idle/groups`);
    await expect(page.getByRole("main")).toContainText("they know no groups");
  });

  test("a cancel that a Node worker overwrote is pointed out, and so is when it was last seen", async ({
    page,
    server,
    nodeQueue,
  }) => {
    const queue = await nodeQueue("idle");
    let finish: (() => void) | undefined;
    queue.process((_job: NodeQueue, next: () => void) => {
      finish = next;
    });
    const job = await server.add("idle");
    await expect.poll(() => finish).toBeDefined();
    await server.api("POST", `${job.path}/cancel`);
    await visit(page, job.url);
    finish?.();
    await expect(status(page)).toContainText("a Node worker overwrote that");

    await page.getByRole("link", { name: "Workers" }).click();
    await expect(page.getByRole("listitem").filter({ hasText: "Node process" })).toContainText("Took a job");
    const stepsWithWork = async () => {
      const { points } = JSON.parse(await server.api("GET", "/queues/idle/history"));
      return points.filter((point: { waitP50: number | null }) => point.waitP50 !== null).length;
    };
    await expect.poll(stepsWithWork).toBe(1);
  });

  test("a global pause works both ways, and outlasts Node's review", async ({ server, nodeQueue }) => {
    const [pauser, reviewer] = [await nodeQueue("work"), await nodeQueue("work")];
    const paused = async (name: string) => JSON.parse(await server.api("GET", `/queues/${name}`)).paused;
    await pauser.pause(true);
    await expect.poll(() => paused("work")).toBe(true);
    const pausedAgain = once(pauser, "reviewed").then(() => once(pauser, "paused"));
    await reviewer.review();
    await pausedAgain;
    const held = await server.add("work");
    expect(await server.api("POST", "/queues/work/claim", { worker: "early" })).toBe("[]");
    expect(JSON.parse(await server.api("GET", held.path)).processCount).toBe(0);
    await pauser.resume(true);
    await expect.poll(async () => JSON.parse(await server.api("GET", held.path)).status).toBe("completed");

    const earlier = await nodeQueue("idle");
    const runs = runByNode(earlier);
    await server.api("POST", "/queues/idle/pause");
    await expect.poll(() => earlier.paused).toBe(true);
    // It has not heard of the pause, until its first review has Jobdeck say it again.
    const later = await nodeQueue("idle", { masterInterval: 310_000 });
    await later.review();
    await expect.poll(() => later.paused).toBe(true);
    await Promise.all([once(earlier, "added"), server.add("idle")]);
    await untilNodeHasLooked(earlier);
    expect(runs).toEqual([]);
    await server.api("POST", "/queues/idle/resume");
    await expect.poll(() => runs.length).toBe(1);
  });

  for (const fenced of [false, true]) {
    test(`a mixed fleet loses none of 2,000 jobs, ${fenced ? "and fenced runs none twice" : "and Jobdeck runs none twice"}`, async ({
      server,
      nodeQueue,
    }) => {
      await server.reconfigure(`[queues.mixed]\nfence_node_workers = ${fenced}\n${NOTE_RUN}`);
      const fleet = [
        await nodeQueue("mixed", { concurrency: 20 }),
        await nodeQueue("mixed", { concurrency: 20 }),
      ];
      const byNode = fleet.map((queue) => runByNode(queue));
      const began = Date.now();
      const ids = await addMany(server, 2000);
      await untilDrained(server);

      const [ours, theirs] = [runsByJobdeck(server), byNode.flat()];
      const repeated = ours.length + theirs.length - ids.length;
      console.log(
        `    Jobdeck ran ${ours.length}, Node ${theirs.length}: ${repeated} again, in ${Date.now() - began} ms`,
      );
      expect(new Set([...ours, ...theirs])).toEqual(new Set(ids));
      expect(Math.min(ours.length, theirs.length)).toBeGreaterThan(0);
      expect(new Set(ours).size).toBe(ours.length);
      const jobs = await fleet[0].findJob({ priority: 40 }, true);
      const claimedAgainByUs = jobs.filter(
        (job: NodeQueue) => job.jobdeck?.claim && job.log[1].queueId !== job.jobdeck.claim.worker,
      );
      expect(claimedAgainByUs).toEqual([]);
      if (fenced) expect(repeated).toBe(0);
    });
  }

  test("the fence keeps Node from cancelled jobs and from a paused queue, and can be removed", async ({
    server,
    nodeQueue,
  }) => {
    await server.reconfigure("[queues.mixed]\nfence_node_workers = true");
    await server.api("POST", "/queues/mixed/pause");
    const ids = await addMany(server, 600);
    const fleet = [
      await nodeQueue("mixed", { concurrency: 50 }),
      await nodeQueue("mixed", { concurrency: 50 }),
    ];
    // Node's first jobs wait for a cancel, or it could drain the queue before any has landed.
    const cancels = new EventEmitter();
    const firstCancel = once(cancels, "landed");
    const byNode = fleet.map((queue) => runByNode(queue, firstCancel));
    await Promise.all(fleet.map(untilNodeHasLooked));
    expect(byNode.flat()).toEqual([]);

    await server.api("POST", "/queues/mixed/resume");
    await expect.poll(() => byNode.flat().length, { intervals: [10] }).toBeGreaterThan(0);
    const cancel = (id: string) =>
      server.api("POST", `/queues/mixed/jobs/${id}/cancel`).then(
        (job) => JSON.parse(job).processCount === 0 && cancels.emit("landed"),
        (error) => expect(String(error)).toContain('"status":409'),
      );
    await Promise.all(ids.filter((_, at) => at % 2).map(cancel));
    await untilDrained(server);
    const jobs = await fleet[0].findJob({ priority: 40 }, true);
    const cancelledUnstarted = jobs.filter((job: NodeQueue) => job.log[1].status === "cancelled");
    expect(cancelledUnstarted.length).toBeGreaterThan(0);
    expect(cancelledUnstarted.filter((job: NodeQueue) => job.processCount > 0)).toEqual([]);

    const table = () => fleet[0].r.db(fleet[0].db).table("mixed");
    const hook = async () => (await table().config().run()).write_hook;
    expect((await hook()).query).toContain("jobdeck fence");
    await server.reconfigure("[queues.mixed]");
    expect(await hook()).toBeNull();
  });

  test("a large table is indexed in the background, with its progress shown", async ({
    page,
    server,
    nodeQueue,
  }) => {
    await server.stop();
    const queue = await nodeQueue("mixed", { changeFeed: false });
    const [r, template] = [queue.r, queue.createJob().getCleanCopy()];
    const copy = () => r.expr({ ...template, status: "completed", dateFinished: new Date() }).without("id");
    const table = r.db(queue.db).table("mixed");
    const total = (jobs: number) => page.getByRole("link", { name: jobs.toLocaleString("en") });
    const progress = page.getByRole("region", { name: "Preparing" }).getByRole("progressbar");

    // A fast machine builds the index before the page has loaded. The table then grows, and is indexed anew.
    let rows = 0;
    while (true) {
      const more = r.range(40_000).map((_: unknown) => copy());
      rows += (await table.insert(more, { durability: "soft" }).run()).inserted;
      await server.reconfigure(`[queues.mixed]\n${NOTE_RUN}`);
      await page.goto(server.origin);
      await expect(progress.or(total(rows))).toBeVisible({ timeout: 150_000 });
      if (await progress.isVisible()) break;
      await page.goto("about:blank");
      await server.stop();
      await table.indexDrop("jobdeck_keys").run();
    }
    const job = await server.add("mixed");
    await expect(total(rows + 1)).toBeVisible({ timeout: 150_000 });
    expect(runsByJobdeck(server)).toEqual([job.id]);
  });
});
