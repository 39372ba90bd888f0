// Drains of jobs in groups that each run one at a time, beside plain jobs.

import { ofJobdeck } from "../measures/throughput.ts";
import { compare, number, type Plan } from "../support/compare.ts";
import type { StoreKind } from "../support/store.ts";

const FEW_GROUPS = 200;

function compareGroups(kind: StoreKind, jobs: number, plan: Plan): Promise<void> {
  const single = Math.ceil(jobs / 2);
  return compare(`Groups on ${kind}`, plan.rounds, {
    [`${number(single)} plain jobs`]: () => ofJobdeck(kind, single),
    [`${FEW_GROUPS} groups of ${number(jobs / FEW_GROUPS)}`]: () =>
      ofJobdeck(kind, jobs, "--groups", `${FEW_GROUPS}`),
    "The same, added in turn": () => ofJobdeck(kind, jobs, "--groups", `${FEW_GROUPS}`, "--interleaved"),
    [`${number(single)} groups of one`]: () => ofJobdeck(kind, single, "--groups", `${single}`),
  });
}

export function groups(plan: Plan): Promise<void> {
  return compareGroups("SQLite", plan.jobs(200_000), plan);
}

export function groupsRethinkDb(plan: Plan): Promise<void> {
  return compareGroups("RethinkDB", plan.jobs(200_000), plan);
}
