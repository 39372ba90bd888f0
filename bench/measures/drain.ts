// Drains a queue that the harness has filled, with processes of `jobdeck bench --join`.

import type { Child } from "../support/child.ts";
import { fill } from "../support/fill.ts";
import { perSecond } from "../support/statistics.ts";
import type { Store } from "../support/store.ts";
import { CONCURRENCY, QUEUE } from "../support/workload.ts";

export const DRAIN = "Drain, jobs/s";

interface Share {
  jobs: number;
  firstMs: number;
  lastMs: number;
}

export function startWorker(store: Store, ...options: string[]): Child {
  return store.start("bench", "--join", QUEUE, "--concurrency", `${CONCURRENCY}`, ...options);
}

/** Leaves the queue paused, so that the workers can all be ready before the first job starts. */
export async function load(store: Store, jobs: number): Promise<void> {
  await fill(store, jobs, ["ready"]);
  await store.run("pause", QUEUE);
}

/** A worker that got no job never reports, so this waits only until every job is accounted for. */
async function sharesOf(workers: Child[], jobs: number): Promise<Share[]> {
  const shares: Share[] = [];
  const ran = (): number => shares.reduce((sum, share) => sum + share.jobs, 0);
  await new Promise<unknown>((resolve, reject) => {
    const hear = async (worker: Child): Promise<void> => {
      shares.push(await worker.json<Share>());
      if (ran() >= jobs) resolve(undefined);
    };
    Promise.all(workers.map(hear)).then(resolve, reject);
  });
  if (ran() !== jobs) throw new Error(`the workers ran ${ran()} jobs of ${jobs}`);
  return shares;
}

/** Jobs per second, from the first start to the last. */
export async function drain(
  store: Store,
  jobs: number,
  processes: number = 1,
  ...options: string[]
): Promise<number> {
  const workers = Array.from({ length: processes }, () => startWorker(store, ...options));
  try {
    await Promise.all(workers.map((worker) => worker.printed(/^ready$/m)));
    await store.run("resume", QUEUE, ...options);
    const shares = await sharesOf(workers, jobs);
    const [firsts, lasts] = [shares.map((share) => share.firstMs), shares.map((share) => share.lastMs)];
    return perSecond(jobs, Math.max(...lasts) - Math.min(...firsts));
  } finally {
    await Promise.all(workers.map((worker) => worker[Symbol.asyncDispose]()));
  }
}
