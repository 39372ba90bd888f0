// The thread that makes all of a worker's requests: claims, reports and heartbeats. They go on while a handler
// keeps the main event loop busy, so its worker is not taken for dead.

import { type MessagePort, workerData } from "node:worker_threads";
import { QueueLink } from "./link.ts";
import type { FromSidecar, Setup, ToSidecar } from "./messages.ts";

const { setup, port } = workerData as { setup: Setup; port: MessagePort };
const tell = (message: FromSidecar): void => port.postMessage(message);
const links = [...setup.slots].map(([queue, slots]) => new QueueLink(setup, queue, slots, tell));

port.on("message", (message: ToSidecar) => {
  for (const link of links) {
    if (Array.isArray(message)) link.report(...message);
    else link.stopClaiming();
  }
  if (message instanceof Int32Array) void raiseOnceSent(message);
});

async function raiseOnceSent(flag: Int32Array): Promise<void> {
  await Promise.all(links.map((link) => link.untilSent()));
  Atomics.store(flag, 0, 1);
  Atomics.notify(flag, 0);
}

await Promise.all(links.map((link) => link.run()));
// In a thread, this ends only the thread.
process.exit(0);
