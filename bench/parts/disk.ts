// What a finished job takes in a SQLite file. The jobs are added and run, since imported ones may lie differently.

import { startWorker } from "../measures/drain.ts";
import { compare, type Figures, number, type Plan } from "../support/compare.ts";
import { Server } from "../support/server.ts";
import { Store } from "../support/store.ts";
import { batches } from "../support/workload.ts";

async function run(jobs: number): Promise<Figures> {
  await using store = await Store.create("SQLite");
  await using server = await Server.start(store);
  let payloadBytes = 0;
  for (const batch of batches(jobs)) {
    await server.add(batch);
    for (const payload of batch) payloadBytes += JSON.stringify(payload).length;
  }
  await using worker = startWorker(store);
  await worker.succeeded();
  await server.hasCounted("completed", jobs);
  await server.stop();
  const stopped = store.bytes();
  // A command that is the last to close the file empties the WAL into it, if the server has left one.
  await store.run("queues");
  return {
    "The file and its WAL after a clean stop, MB": stopped / 1e6,
    "Per finished job beyond its payload, bytes": (stopped - payloadBytes) / jobs,
    "The same after a checkpoint, bytes": (store.bytes() - payloadBytes) / jobs,
  };
}

export async function disk(plan: Plan): Promise<void> {
  const jobs = plan.jobs(30_000);
  await compare(`On disk after ${number(jobs)} jobs`, plan.rounds, { SQLite: () => run(jobs) });
}
