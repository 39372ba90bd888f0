// Bulk adds over HTTP, with and without a unique key on each job.

import { randomUUID } from "node:crypto";
import { compare, type Figures, number, type Plan } from "../support/compare.ts";
import { API, Server } from "../support/server.ts";
import { Store, type StoreKind } from "../support/store.ts";
import { cpuPerJob } from "../support/usage.ts";
import { batches } from "../support/workload.ts";

async function run(kind: StoreKind, jobs: number, newKey?: () => string): Promise<Figures> {
  await using store = await Store.create(kind);
  await using server = await Server.start(store);
  // A list waits for the queue's indexes.
  await server.answers(`${API}/jobs`);
  const requests = [...batches(jobs)].map((batch) =>
    batch.map((payload) => ({ payload, uniqueKey: newKey?.() })),
  );
  const usage = await server.usage(async () => {
    for (const request of requests) await server.text(`${API}/jobs`, request);
  });
  await server.hasCounted("total", jobs);
  return { "Time, s": usage.ms / 1000, ...cpuPerJob(usage, jobs) };
}

export async function uniqueKeys(plan: Plan): Promise<void> {
  const [many, fewer] = [plan.jobs(100_000), plan.jobs(10_000)];
  await compare(`Adding ${number(many)} jobs on SQLite, and ${number(fewer)} on RethinkDB`, plan.rounds, {
    "SQLite, plain": () => run("SQLite", many),
    "SQLite, random unique keys": () => run("SQLite", many, randomUUID),
    "RethinkDB, plain": () => run("RethinkDB", fewer),
    "RethinkDB, random unique keys": () => run("RethinkDB", fewer, randomUUID),
  });
}
