import Queue from "rethinkdb-job-queue";
import { CONCURRENCY, HOST, QUEUE } from "../support/workload.ts";
import { measure, type Pace, type Peer, type Report } from "./peer.ts";

type NodeQueue = Queue<Queue.Job>;

/** A worker looks for a new job up to a second after it hears of it, so each sample is slow. */
const PACE: Pace = { samples: 15, gapMs: 1100 };

export async function open(port: number): Promise<NodeQueue> {
  const connection = { host: HOST, port, db: "bench", silent: true };
  const queue: NodeQueue = new Queue(connection, {
    name: QUEUE,
    concurrency: CONCURRENCY,
    databaseInitDelay: 0,
  });
  await queue.ready();
  return queue;
}

export function add(queue: NodeQueue, payloads: object[]): Promise<Queue.Job[]> {
  return queue.addJob(payloads.map((payload) => queue.createJob(payload)));
}

export async function run(jobs: number, port: number): Promise<Report> {
  const producer = await open(port);
  const peer: Peer = {
    add: (payloads) => add(producer, payloads),
    work: async (started, completed) => {
      const worker = await open(port);
      worker.on("completed", completed);
      await worker.process((_job, next) => {
        started();
        next();
      });
    },
  };
  return measure(peer, jobs, PACE);
}
