import assert from "node:assert/strict";
import { test } from "node:test";
import { GiveUp, RetryAfter, Snooze } from "jobdeck";
import { runHandler } from "jobdeck/testing";

test("a handler runs with no server", async () => {
  const resume = (job) => {
    console.info("From %d", job.checkpoint);
    job.progress(50);
    job.saveCheckpoint(job.checkpoint + 1);
    job.add("next", job.inputs.fetch.result, { delay: "2s" });
    return [job.payload, job.traceparent];
  };
  const inputs = { fetch: { status: "completed", result: 17 } };
  const run = await runHandler(resume, "a", { checkpoint: 4, inputs, traceparent: "00-1-2-01" });
  assert.deepEqual([run.outcome, run.result], ["complete", ["a", "00-1-2-01"]]);
  assert.deepEqual([run.logs, run.progress, run.checkpoint], [["From 4"], [50], 5]);
  assert.deepEqual(run.added, [{ queue: "next", payload: 17, delay: "2s" }]);
});

test("what a handler throws is its outcome", async () => {
  const cause = new Error("The root");
  for (const [thrown, expected] of [
    [new GiveUp("No user"), ["give-up", "No user", undefined]],
    [new Snooze("30s"), ["snooze", undefined, "30s"]],
    [new RetryAfter(500, "Busy"), ["fail", "Busy", 500]],
    ["Mere text", ["fail", "Mere text", undefined]],
    [undefined, ["fail", "undefined", undefined]],
  ]) {
    const { outcome, error, delay } = await runHandler(() => Promise.reject(thrown));
    assert.deepEqual([outcome, error, delay], expected);
  }
  assert.match((await runHandler(() => Promise.reject(new Error("Outer", { cause })))).stack, /The root/);
  assert.match((await runHandler((job) => job.saveCheckpoint("x".repeat(70_000)))).error, /65536 bytes/);
});

test("only integers that a number cannot hold become BigInts", async () => {
  const long = [0.12345678901234568, 1.2345678901234567e300, 1234567890123456.5, -(2 ** 53 - 1), 2n ** 53n];
  const payload = { long, "9007199254740993": ["\\", -(10n ** 40n), '"', "\\".repeat(1e6)] };
  assert.deepEqual((await runHandler((job) => job.payload, payload)).result, payload);
  assert.equal((await runHandler((job) => job.payload, 2n ** 64n)).result, 2n ** 64n);
});
