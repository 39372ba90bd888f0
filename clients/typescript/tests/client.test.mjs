// The client's calls. clients/tests runs the worker beside Python's, since they must behave alike.

import assert from "node:assert/strict";
import { test } from "node:test";
import { ApiError, Client, Unreachable, WaitTimeout, Worker } from "jobdeck";
import { startProxy, startServer } from "./support.mjs";

const TRACEPARENT = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
/** It only turns a hang into a failure. */
const PATIENCE = { timeout: 240_000 };

async function all(rows, field) {
  const values = [];
  for await (const row of rows) values.push(row[field]);
  return values;
}

test("adding, reading and operating", PATIENCE, async (t) => {
  const client = new Client(` ${(await startServer(t)).url}/\n`);
  const due = new Date("2090-01-31T00:00:00Z");
  const payload = { big: [2n ** 53n + 1n, -(2n ** 70n)], safe: 2 ** 53 - 1, text: '\\"9007199254740993' };
  const job = await client.add("mail", payload, { dateEnable: due, timeout: "2s", tags: ["a+b c"] });
  assert.deepEqual([job.payload, job.dateEnable, job.timeout], [payload, due, 2000]);
  assert.deepEqual(await client.get(job.id), job);
  const waiter = await client.add("other", undefined, { after: [job] });
  assert.equal(waiter.status, "blocked");
  const keyed = () => client.add("mail", 1, { idempotencyKey: "7" });
  assert.equal((await keyed()).id, (await keyed()).id);

  const added = await client.addMany("bulk", Array(201).fill({ payload: 1 }));
  assert.deepEqual((await all(client.jobs("bulk"), "id")).sort(), added.map(({ id }) => id).sort());
  assert.deepEqual(await all(client.jobs(undefined, { search: 'tag:"a+b c"' }), "id"), [job.id]);

  await assert.rejects(client.add("mail", 1, { delay: Number.NaN }), /delay cannot be NaN/);
  await assert.rejects(client.add(undefined, 1), /no queue's name/);
  await assert.rejects(client.addMany("mail", [1]), /a job must be an object/);
  await assert.rejects(client.wait(job, 10), /options must be an object/);
  await assert.rejects(client.wait(job, { timeout: 10 }), WaitTimeout);
  await assert.rejects(client.wait(job, { signal: AbortSignal.timeout(10) }), { name: "TimeoutError" });
  assert.ok((await client.delay(job, 0)).dateEnable < due);
  assert.equal((await client.cancel(job.id, { reason: "Wrong" })).log.at(-1).message, "Wrong");
  assert.equal((await client.wait(waiter)).cancelledBy.id, job.id);
  assert.equal((await client.retry(job)).status, "waiting");
  assert.equal((await client.pause("mail", { duration: "1h" })).paused, true);
  assert.equal((await client.resume("mail")).paused, false);
  await client.remove(job);
  assert.equal((await client.addAndWait("fleeting")).result, 7);

  await assert.rejects(client.get(job), { name: "ApiError", status: 404 });
  await assert.rejects(client.add("mail", 1, { delay: "soon" }), { status: 422, detail: /delay/ });
  assert.throws(() => new Client("localhost:3000"), /http:\/\//);
});

test("workflows", PATIENCE, async (t) => {
  const client = new Client((await startServer(t)).url);
  const keys = Array.from({ length: 501 }, (_, number) => `step ${number}`);
  const flow = await client.addWorkflow(Object.fromEntries(keys.map((key) => [key, { queue: "steps" }])));
  assert.equal(flow.jobs["step 7"].status, "waiting");
  assert.deepEqual(await all(client.workflowJobs(flow), "key"), keys);
  assert.deepEqual(await all(client.workflows({ state: "running" }), "id"), [flow.id]);
  const [ended] = await Promise.all([client.waitWorkflow(flow), client.cancelWorkflow(flow)]);
  assert.equal(ended.state, "cancelled");
  assert.equal((await client.retryWorkflow(flow.id)).state, "running");
  await client.removeWorkflow(flow);
  await assert.rejects(client.getWorkflow(flow), ApiError);
});

test("a lost reply doubles nothing, and a call outlasts a restart", PATIENCE, async (t) => {
  const server = await startServer(t);
  const proxy = await startProxy(
    t,
    server,
    new Set(["/one/jobs", "/many/jobs", "/workflows", "/later/jobs"]),
  );
  const [lossy, client] = [new Client(proxy.url), new Client(server.url, { resendFor: Infinity })];
  const debounce = { uniqueKey: "doc", onDuplicate: "replace" };
  await lossy.add("one", 1, { traceparent: TRACEPARENT });
  await lossy.addMany("many", [{ payload: 1 }, { payload: 2, uniqueKey: "two" }]);
  await lossy.addWorkflow({ only: { queue: "flow" } });
  await assert.rejects(lossy.add("later", 1, debounce), { name: "Unreachable", mayHaveArrived: true });
  assert.deepEqual(proxy.traceparents, [TRACEPARENT, TRACEPARENT, ...Array(5).fill(undefined)]);

  await server.kill();
  await assert.rejects(new Client(server.url, { resendFor: 0 }).add("mail"), Unreachable);
  const total = async (queue) => (await client.getQueue(queue)).counts.total;
  const [totals] = await Promise.all([Promise.all(["one", "many", "flow"].map(total)), server.start()]);
  assert.deepEqual(totals, [1, 2, 1]);
});

test("a worker inside a program stops when told, and leaves the console as it was", PATIENCE, async (t) => {
  const [client, log] = [new Client((await startServer(t)).url), console.log];
  const worker = new Worker(client).handler("double", (job) => job.payload * 2n);
  const running = worker.run({ signals: false });
  assert.equal((await client.addAndWait("double", 2n ** 63n + 1n)).result, 2n ** 64n + 2n);
  worker.stop();
  await running;
  assert.equal(console.log, log);
});
