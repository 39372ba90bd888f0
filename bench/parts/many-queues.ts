// The first start of a server with many queues that each have a handler, and then its cost while they are idle.
// One server gives both, since making the tables is most of the time that this takes.

import { setTimeout as sleep } from "node:timers/promises";
import { compare, type Figures, type Plan } from "../support/compare.ts";
import { Server } from "../support/server.ts";
import { perSecond, timed } from "../support/statistics.ts";
import { Store, type StoreKind } from "../support/store.ts";
import { connectionsTo, idleCpu } from "../support/usage.ts";
import { names, tables } from "../support/workload.ts";

const SETTLE_MS = 3000;
/** Workers write their heartbeats every few seconds, so this spans several. */
const WATCH_MS = 12_000;

async function run(kind: StoreKind, count: number): Promise<Figures> {
  await using store = await Store.create(kind);
  const queues = names("queue", count);
  await using server = await Server.launch(store, tables("queues", queues, 'command = ["true"]'));
  const [health, page, ready] = await Promise.all(
    ["/healthz", "/", "/readyz"].map((path) => timed(() => server.answers(path))),
  );

  // A list waits for its queue's indexes, which RethinkDB may still be building.
  for (const queue of queues) await server.answers(`/api/v1/queues/${queue}/jobs`);
  await sleep(SETTLE_MS);
  const idle = await server.usage(() => sleep(WATCH_MS));
  return {
    "First start, until /healthz answers, s": health / 1000,
    "First start, until a page answers, s": page / 1000,
    "First start, until /readyz gives 200, s": ready / 1000,
    ...idleCpu(idle),
    "Written to disk while idle, KB/s": perSecond(idle.bytesWritten / 1000, idle.ms),
    "Server memory, MB": server.megabytes("now"),
    ...(store.rethinkdb && { "Connections to the database": connectionsTo(store.rethinkdb.port) }),
  };
}

export async function manyQueues(plan: Plan): Promise<void> {
  const [onSqlite, onRethinkDb] = [plan.scaled(500), plan.scaled(50)];
  await compare("Many queues with handlers", plan.rounds, {
    [`SQLite, ${onSqlite}`]: () => run("SQLite", onSqlite),
    [`RethinkDB, ${onRethinkDb}`]: () => run("RethinkDB", onRethinkDb),
  });
}
