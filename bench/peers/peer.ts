// The steps of `jobdeck bench`, for a library in Node or Bun.

import { EventEmitter, once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { percentile, perSecond, timed } from "../support/statistics.ts";
import { batches } from "../support/workload.ts";

/** As `jobdeck bench --json` prints it. */
export interface Report {
  drainPerS?: number;
  addPerS?: number;
  startP50Ms?: number;
  lateP99Ms?: number;
  fanOutPerS?: number;
  addedPerS?: number;
  stepP50Ms?: number;
}

export interface Peer {
  add(payloads: object[]): Promise<unknown>;
  /** Starts a worker whose handler only calls `started`. */
  work(started: () => void, completed: () => void): Promise<unknown>;
}

/** How add to start is sampled. The gap lets the worker fall idle. */
export interface Pace {
  samples: number;
  gapMs: number;
}

/** For what the drain left the server to do. */
const SETTLE_MS = 3000;

export async function measure(
  peer: Peer,
  jobs: number,
  pace: Pace = { samples: 30, gapMs: 100 },
): Promise<Report> {
  const adding = await timed(async () => {
    for (const batch of batches(jobs)) await peer.add(batch);
  });

  const worker = new EventEmitter();
  const nextStart = (): Promise<number> =>
    new Promise((resolve) => worker.once("start", () => resolve(performance.now())));
  const [firstStart, drained] = [nextStart(), once(worker, "drained").then(() => performance.now())];
  let left = jobs;
  await peer.work(
    () => worker.emit("start"),
    () => --left === 0 && worker.emit("drained"),
  );
  const draining = (await drained) - (await firstStart);

  await sleep(SETTLE_MS);
  const waits: number[] = [];
  for (const batch of batches(pace.samples, 1)) {
    const began = performance.now();
    const [started] = await Promise.all([nextStart(), peer.add(batch)]);
    waits.push(started - began);
    await sleep(pace.gapMs);
  }
  return {
    drainPerS: perSecond(jobs, draining),
    addPerS: perSecond(jobs, adding),
    startP50Ms: percentile(waits, 50),
  };
}
