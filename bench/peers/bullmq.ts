import { Queue, Worker } from "bullmq";
import { CONCURRENCY, HOST, QUEUE } from "../support/workload.ts";
import { measure, type Peer, type Report } from "./peer.ts";

export async function run(jobs: number, port: number): Promise<Report> {
  const connection = { host: HOST, port };
  const queue = new Queue(QUEUE, { connection });
  await queue.waitUntilReady();
  const peer: Peer = {
    add: (payloads) => queue.addBulk(payloads.map((data) => ({ name: QUEUE, data }))),
    work: async (started, completed) => {
      const worker = new Worker(QUEUE, async () => void started(), { connection, concurrency: CONCURRENCY });
      worker.on("completed", completed);
    },
  };
  return measure(peer, jobs);
}
