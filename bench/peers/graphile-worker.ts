import { EventEmitter } from "node:events";
import { Logger, makeWorkerUtils, run as startRunner, type WorkerEvents } from "graphile-worker";
import { CONCURRENCY, HOST, QUEUE } from "../support/workload.ts";
import { measure, type Peer, type Report } from "./peer.ts";

/** All three are off by default. */
const BATCHING: GraphileConfig.Preset = {
  worker: { localQueue: { size: 500 }, completeJobBatchDelay: 0, failJobBatchDelay: 0 },
};

export async function run(jobs: number, port: number): Promise<Report> {
  // Its own logger prints a line for each job.
  const logger = new Logger(() => () => {});
  const shared = { connectionString: `postgres://postgres@${HOST}:${port}/postgres`, logger };
  const producer = await makeWorkerUtils(shared);
  await producer.migrate();
  const peer: Peer = {
    add: (payloads) => producer.addJobs(payloads.map((payload) => ({ identifier: QUEUE, payload }))),
    work: (started, completed) => {
      const events = new EventEmitter().on("job:complete", completed) as WorkerEvents;
      const taskList = { [QUEUE]: async (): Promise<void> => void started() };
      return startRunner({ ...shared, concurrency: CONCURRENCY, preset: BATCHING, events, taskList });
    },
  };
  return measure(peer, jobs);
}
