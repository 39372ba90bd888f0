// Runs in Bun, with its file in the current folder. bunqueue fixes SQLite's `synchronous` at NORMAL, so it syncs
// only at checkpoints, and a power cut can lose jobs that it has acknowledged.

import { Queue, Worker } from "bunqueue/client";
import { CONCURRENCY, QUEUE } from "../support/workload.ts";
import { measure, type Peer, type Report } from "./peer.ts";

const EMBEDDED = { embedded: true, dataPath: "bench.db" };
/** Without it, an add is acknowledged from a buffer in memory that is written 10 ms later. */
const COMMIT_FIRST = { durable: true };
/** By default it claims 10 jobs at a time, and looks for a new one every 50 ms. */
const TUNING = { batchSize: CONCURRENCY, drainDelay: 1 };

export async function run(jobs: number): Promise<Report> {
  const queue = new Queue(QUEUE, EMBEDDED);
  const peer: Peer = {
    add: (payloads) => queue.addBulk(payloads.map((data) => ({ name: QUEUE, data, opts: COMMIT_FIRST }))),
    work: async (started, completed) => {
      const options = { ...EMBEDDED, concurrency: CONCURRENCY, ...TUNING };
      new Worker(QUEUE, async () => void started(), options).on("completed", completed);
    },
  };
  return measure(peer, jobs);
}
