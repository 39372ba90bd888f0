// Remote workers that wait in their claims: first for nothing, and then for a few jobs a second.

import { setTimeout as sleep } from "node:timers/promises";
import { PATIENCE_MS } from "../support/child.ts";
import { compare, type Figures, type Plan } from "../support/compare.ts";
import { Connection } from "../support/connection.ts";
import { type RemoteWorker, startRemoteWorkers } from "../support/remote-worker.ts";
import { API, Server } from "../support/server.ts";
import { percentile } from "../support/statistics.ts";
import { Store, type StoreKind } from "../support/store.ts";
import { cpuPerJob, idleCpu } from "../support/usage.ts";
import { batches, steadily } from "../support/workload.ts";

const JOBS_PER_SECOND = 10;
const JOBS = 60;
/** Idle workers are watched for as long as a claim waits, so that each claims again once meanwhile. */
const WAIT_MS = 5000;
const SETTLE_MS = 1000;

async function run(kind: StoreKind, count: number): Promise<Figures> {
  await using store = await Store.create(kind);
  await using server = await Server.start(store);
  using workers = await startRemoteWorkers(server, count);

  const delays: number[] = [];
  const drained = new Promise<void>((resolve, reject) => {
    let left = JOBS;
    const work = async (worker: RemoteWorker): Promise<void> => {
      for (;;) {
        const job = await worker.claim<{ sentAt: number }>(WAIT_MS);
        if (!job) continue;
        delays.push(performance.now() - job.payload.sentAt);
        await worker.report(job, "complete");
        if (--left === 0) resolve();
      }
    };
    Promise.all(workers.map(work)).catch(reject);
  });
  const add = async ([payload]: object[]): Promise<void> => {
    using producer = new Connection(server.origin);
    await producer.post(`${API}/jobs`, { payload: { ...payload, sentAt: performance.now() } });
  };
  // A wait ends early when the last job is completed, or when a worker fails.
  const wait = (ms: number): Promise<void> => Promise.race([sleep(ms, undefined, { ref: false }), drained]);

  await wait(SETTLE_MS);
  const idle = await server.usage(() => wait(WAIT_MS));
  const busy = await server.usage(async () => {
    await steadily(batches(JOBS, 1), JOBS_PER_SECOND, add);
    await wait(PATIENCE_MS);
  });
  await server.hasCounted("completed", JOBS);
  return {
    ...cpuPerJob(busy, JOBS),
    "Add to start, p50, ms": percentile(delays, 50),
    "Add to start, p95, ms": percentile(delays, 95),
    ...idleCpu(idle),
  };
}

export async function longPolling(plan: Plan): Promise<void> {
  await compare(`Remote workers that wait, at ${JOBS_PER_SECOND} jobs/s`, plan.rounds, {
    "SQLite, 4": () => run("SQLite", 4),
    "SQLite, 200": () => run("SQLite", 200),
    "RethinkDB, 4": () => run("RethinkDB", 4),
    "RethinkDB, 200": () => run("RethinkDB", 200),
  });
}
