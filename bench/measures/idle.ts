// A server with one empty queue and a worker on it, after it has served a page.

import { setTimeout as sleep } from "node:timers/promises";
import { compare, type Figures, type Plan } from "../support/compare.ts";
import { Server } from "../support/server.ts";
import { Store, type StoreKind } from "../support/store.ts";

const SETTLE_MS = 1000;
/** CPU time comes in steps of 10 ms, which is 0.2% of this. */
const WATCH_MS = 5000;

async function watch(kind: StoreKind): Promise<Figures> {
  await using store = await Store.create(kind);
  await using server = await Server.start(store, 'command = ["true"]');
  await server.text("/");
  await sleep(SETTLE_MS);
  const { serverCpuMs, ms } = await server.usage(() => sleep(WATCH_MS));
  return {
    "Memory, MB": server.megabytes("now"),
    "CPU, % of a core": (serverCpuMs / ms) * 100,
  };
}

export async function idle(plan: Plan): Promise<void> {
  await compare("An idle server", plan.rounds, {
    SQLite: () => watch("SQLite"),
    RethinkDB: () => watch("RethinkDB"),
  });
}
