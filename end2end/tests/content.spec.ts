import { readFileSync } from "node:fs";
import { resolve } from "node:path";
import { expect } from "@playwright/test";
import { button, reviewAndSave, row, status, test, visit } from "../support/fixtures.ts";

test("markup in a job is shown as text", async ({ page, server }) => {
  const markup = (where: string): string =>
    `</script></title></pre><script>alert("${where}")</script><img src=x>`;
  const steps = [{ say: markup("line") }, { fail: markup("error") }];
  const job = await server.add("work", { name: markup("name"), payload: { note: markup("payload"), steps } });
  await visit(page, `${server.origin}/queues/work`);
  await expect(row(page, markup("name"))).toContainText("retries in");
  await expect(row(page, markup("name"))).toContainText(markup("error"));
  await server.api("POST", `${job.path}/cancel`, { reason: markup("reason") });
  await server.api("POST", "/queues/work/pause", { reason: markup("pause") });

  await row(page, markup("name")).getByRole("link").click();
  for (const load of [async () => page, () => visit(page, job.url)]) {
    await load();
    await expect(page.getByRole("heading", { level: 1 })).toHaveText(markup("name"));
    await expect(page).toHaveTitle(`${markup("name")} · Jobdeck`);
    await expect(page.getByRole("region", { name: "Payload" })).toContainText(
      JSON.stringify(markup("payload")),
    );
    for (const where of ["line", "error", "reason"])
      await expect(page.getByRole("log")).toContainText(markup(where));
    await expect(page.locator("img")).toHaveCount(0);
  }
  for (const path of [`/add?queue=work&from=${job.id}`, "/queues/work", "/"]) {
    await visit(page, server.origin + path);
    await expect(page.locator("img")).toHaveCount(0);
  }
  await expect(page.getByRole("region", { name: "Needs attention" })).toContainText(markup("pause"));
});

test("a large integer is shown and saved exactly, or refused", async ({ page, server, storeKind }) => {
  await visit(page, `${server.origin}/add?queue=idle`);
  await page.getByLabel("Payload").fill('{"order": 1970670598291982290}');
  await button(page, "Add job").click();
  if (storeKind === "rethinkdb") {
    await expect(page.getByRole("alert")).toContainText("payload.order: RethinkDB stores numbers as doubles");
    return;
  }
  await expect(page.getByRole("region", { name: "Payload" })).toContainText("1970670598291982290");
  await visit(page, page.url());
  await button(page, "Edit").click();
  const editor = page.locator("textarea");
  await editor.fill((await editor.inputValue()).replace("{", '{"rush": true,'));
  await reviewAndSave(page);
  await expect(page.getByRole("region", { name: "Payload" })).toContainText("rush");
  const stored = await server.api("GET", new URL(page.url()).pathname);
  expect(stored).toContain('"payload":{"rush":true,"order":1970670598291982290}');
});

test("failures in a row fold, and a stack unfolds", async ({ page, server }) => {
  const job = await server.add("work", {
    payload: { steps: [{ fail: "no route" }] },
    retryMax: 7,
    retryDelay: 0,
  });
  await visit(page, job.url);
  await expect(status(page)).toContainText("Gave up");
  const log = page.getByRole("log");
  await expect(log.getByRole("heading")).toHaveText([/^Attempt 8/]);
  await log.locator("li summary").click();
  await expect(log.locator("pre")).toContainText("at the first frame");
  await log.getByText("Failed 8 times in a row").click();
  await expect(log.getByRole("heading")).toHaveCount(8);
});

test("a huge payload and log load on demand", async ({ page, server }) => {
  const job = await server.add("work", {
    payload: { steps: [{ lines: 900 }], blob: `${"y".repeat(100_000)}END` },
  });
  await visit(page, job.url);
  await expect(status(page)).toContainText("Completed");
  await visit(page, job.url);
  expect(await page.content()).not.toMatch(/yEND|line 1 x/);
  await expect(page.getByText("line 900 x")).toBeInViewport();
  await button(page, "Load the payload").click();
  await expect(page.getByRole("region", { name: "Payload" })).toContainText("yEND");
  await page.getByRole("button", { name: /earlier lines/ }).click();
  await expect(page.getByText("line 1 x")).toHaveCount(1);

  const { payload } = JSON.parse(await server.api("GET", job.path));
  await server.api("PATCH", job.path, { payload: { ...payload, blob: payload.blob.replace("END", "NEW") } });
  await expect(page.getByRole("region", { name: "Payload" })).toContainText("yNEW");
});

test("every page fits a phone", async ({ page, server }) => {
  const job = await server.add("work", {
    name: "n".repeat(200),
    payload: { steps: [{ fail: "e".repeat(300) }] },
  });
  await server.add("q".repeat(100));
  await page.setViewportSize({ width: 390, height: 844 });
  for (const path of ["/", "/queues/work", `/queues/${"q".repeat(100)}`, job.path, "/add"]) {
    await visit(page, server.origin + path);
    expect(await page.evaluate(() => document.documentElement.scrollWidth), path).toBeLessThanOrEqual(390);
  }
});

test("every row that Node wrote renders @cluster-store", async ({ page, server, rethinkdb, database }) => {
  const text = readFileSync(
    resolve(import.meta.dirname, "../../testkit/fixtures/node-written-table.json"),
    "utf8",
  );
  await visit(page, `${server.origin}/queues/idle`);
  await rethinkdb?.run((r) => r.db(database).table("idle").insert(r.json(text)));
  await expect(page.locator(".job-row")).toHaveCount(16);
  await expect(row(page, "string-error")).toContainText("plain string error");

  for (const job of JSON.parse(text).filter((stored: { name?: string }) => stored.name)) {
    await visit(page, `${server.origin}/queues/idle/jobs/${job.id}`);
    await expect(page.getByRole("heading", { level: 1 })).toHaveText(job.name);
    await expect(page.getByRole("log")).toContainText("Job added to the queue");
  }
});
