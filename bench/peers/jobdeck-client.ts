// Jobdeck's TypeScript client, measured as its peers are. Its drain ends when the last outcome is on disk.

import { Client, Worker } from "../../clients/typescript/dist/index.js";
import { CONCURRENCY, HOST, QUEUE } from "../support/workload.ts";
import { measure, type Peer, type Report } from "./peer.ts";

export async function run(jobs: number, port: number, prefetch: string = "0"): Promise<Report> {
  const client = new Client(`http://${HOST}:${port}`, { token: "" });
  const peer: Peer = {
    add: (payloads) =>
      client.addMany(
        QUEUE,
        payloads.map((payload) => ({ payload })),
      ),
    work: async (started, completed) => {
      // A worker has no completion event, so the server's count stands in for it.
      const countCompleted = async (): Promise<void> => {
        for (let counted = 0; counted < jobs; ) {
          const { counts } = await client.getQueue(QUEUE);
          for (; counted < counts.completed; counted++) completed();
        }
      };
      let left = jobs;
      const handle = async (): Promise<void> => {
        started();
        if (--left === 0) void countCompleted();
      };
      void new Worker(client)
        .handler(QUEUE, handle, { concurrency: CONCURRENCY, prefetch: Number(prefetch) })
        .run();
    },
  };
  return measure(peer, jobs);
}
