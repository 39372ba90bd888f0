import { setImmediate } from "node:timers/promises";
import { expect } from "@playwright/test";
import Queue from "rethinkdb-job-queue";
import processing from "rethinkdb-job-queue/dist/queue-process.js";
import { test as base } from "./fixtures.ts";

// biome-ignore lint/suspicious/noExplicitAny: the library's own types leave out payloads and most of its API.
export type NodeQueue = any;

/** Opens a queue with the real rethinkdb-job-queue, on the test's database. Its review is off unless asked for. */
type OpenNodeQueue = (name: string, options?: object) => Promise<NodeQueue>;

export const test = base.extend<{ nodeQueue: OpenNodeQueue }>({
  nodeQueue: async ({ rethinkdb, database, server: _started }, use) => {
    const opened: NodeQueue[] = [];
    await use(async (name, options = {}) => {
      const connection = { host: "127.0.0.1", port: rethinkdb?.port, db: database, silent: true, buffer: 2 };
      const queue = new Queue(connection, { name, databaseInitDelay: 0, masterInterval: false, ...options });
      opened.push(queue);
      await queue.ready();
      return queue;
    });
    // `stop` would wait for jobs that a test has left running.
    for (const queue of opened) {
      queue._paused = true;
      queue._running = 0;
      await queue.stop();
    }
  },
});

export async function addByNode(queue: NodeQueue, fields: object = {}): Promise<string> {
  const [job] = await queue.addJob(Object.assign(queue.createJob(), fields));
  return job.id;
}

/** A worker that completes each job at once, or when `gate` opens, and the ids that it has run. */
export function runByNode(queue: NodeQueue, gate?: Promise<unknown>): string[] {
  const runs: string[] = [];
  queue.process((job: { id: string }, next: () => void) => {
    runs.push(job.id);
    if (gate) void gate.then(() => next());
    else next();
  });
  return runs;
}

/** Has the worker look for jobs now, as it would within a second of a change, and waits until it has. */
export async function untilNodeHasLooked(queue: NodeQueue): Promise<void> {
  processing.restart(queue);
  await setImmediate();
  await expect.poll(() => queue._getNextJobActive).toBeFalsy();
}
