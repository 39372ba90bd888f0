// One job that leads to many and back to one, and the steps of a chain, beside plain jobs.

import { ofJobdeck, ofPeer } from "../measures/throughput.ts";
import { compare, type Figures, number, type Plan } from "../support/compare.ts";
import { startRedis } from "../support/servers.ts";
import type { StoreKind } from "../support/store.ts";

function fanOut(kind: StoreKind, jobs: number): Promise<Figures> {
  return ofJobdeck(kind, jobs, "--fan-out", `${jobs}`);
}

export async function workflows(plan: Plan): Promise<void> {
  const [many, few] = [plan.jobs(10_000), plan.jobs(1000)];
  await compare("Workflows", plan.rounds, {
    "SQLite, plain": () => ofJobdeck("SQLite", plan.jobs(30_000)),
    [`SQLite, ${number(many)} wide`]: () => fanOut("SQLite", many),
    "SQLite, a tenth as wide": () => fanOut("SQLite", few),
    [`BullMQ flows, ${number(many)} wide`]: () =>
      ofPeer("bullmq-flows", startRedis("sync every write"), many),
    "RethinkDB, plain": () => ofJobdeck("RethinkDB", few),
    [`RethinkDB, ${number(few)} wide`]: () => fanOut("RethinkDB", few),
  });
}
