// Each large store is filled once, and serves every round.

import { DRAIN, drain, load } from "../measures/drain.ts";
import { startReader } from "../measures/reads.ts";
import { attempt, compare, type Figures, number, type Plan } from "../support/compare.ts";
import { fillAloud, MIX } from "../support/fill.ts";
import { Store } from "../support/store.ts";
import { QUEUE } from "../support/workload.ts";

async function compareReads(plan: Plan, large: Store, ids: string[]): Promise<void> {
  await using small = await Store.create("SQLite");
  const fewer = await fillAloud(small, Math.max(10 * MIX.length, Math.round(ids.length / 10)), MIX);
  await using ofSmall = await startReader(small, fewer);
  await using ofLarge = await startReader(large, ids);
  await compare("Reads on SQLite", plan.rounds, {
    [`${number(fewer.length)} jobs`]: () => ofSmall.read(40),
    [`${number(ids.length)} jobs`]: () => ofLarge.read(40),
  });
}

async function compareDrains(plan: Plan, kept: Store, size: number): Promise<void> {
  const jobs = plan.jobs(30_000);
  const run = async (store: Store): Promise<Figures> => {
    await load(store, jobs);
    return { [DRAIN]: await drain(store, jobs) };
  };
  // Its ready jobs, the last of each mix, would be counted with the first round's.
  await kept.run("pause", QUEUE);
  await drain(kept, Math.floor(size / MIX.length));
  await using scheduled = await Store.create("SQLite");
  await fillAloud(scheduled, size, ["scheduled"]);
  await compare(`A drain of ${number(jobs)} jobs on SQLite, beside others`, plan.rounds, {
    None: async () => {
      await using empty = await Store.create("SQLite");
      return await run(empty);
    },
    [`${number(size)} kept, 90% of them finished`]: () => run(kept),
    [`${number(size)} scheduled`]: () => run(scheduled),
  });
}

export async function scale(plan: Plan): Promise<void> {
  await using store = await Store.create("SQLite");
  const ids = await fillAloud(store, plan.size ?? plan.jobs(1_000_000), MIX);
  await attempt("reads", () => compareReads(plan, store, ids));
  await compareDrains(plan, store, ids.length);
}

export async function scaleRethinkDb(plan: Plan): Promise<void> {
  await using store = await Store.create("RethinkDB");
  const ids = await fillAloud(store, plan.size ?? plan.jobs(200_000), MIX);
  await using reader = await startReader(store, ids);
  await compare("Reads on RethinkDB", plan.rounds, { [`${number(ids.length)} jobs`]: () => reader.read(20) });
}
