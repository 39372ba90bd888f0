// A flow is a tree, so it has the jobs of a fan-out and the one that joins them, and no job before them.

import { FlowProducer, Queue, Worker } from "bullmq";
import { perSecond } from "../support/statistics.ts";
import { batches, CONCURRENCY, HOST, QUEUE } from "../support/workload.ts";
import type { Report } from "./peer.ts";

export async function run(jobs: number, port: number): Promise<Report> {
  const connection = { host: HOST, port };
  const [queue, flows] = [new Queue(QUEUE, { connection }), new FlowProducer({ connection })];
  let joined = (_at: number): void => {};
  const worker = new Worker(
    QUEUE,
    async (job) => {
      if (job.name !== "join") return;
      await job.getChildrenValues();
      joined(performance.now());
    },
    { connection, concurrency: CONCURRENCY },
  );
  await Promise.all([worker.waitUntilReady(), flows.waitUntilReady()]);

  const add = (): Promise<unknown> => {
    const children = [...batches(jobs)].flat().map((data) => ({ name: "part", queueName: QUEUE, data }));
    return flows.add({ name: "join", queueName: QUEUE, children });
  };
  const rateFrom = async (start: () => Promise<unknown>): Promise<number> => {
    const [began, ended] = [performance.now(), new Promise<number>((resolve) => (joined = resolve))];
    await start();
    return perSecond(jobs, (await ended) - began);
  };
  await queue.pause();
  await add();
  return { fanOutPerS: await rateFrom(() => queue.resume()), addedPerS: await rateFrom(add) };
}
