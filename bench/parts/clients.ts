// One worker of each client, over HTTP to a server on SQLite, beside the usual queues of its language.

import { ofPeer, ofPythonPeer } from "../measures/throughput.ts";
import { compare, number, type Plan } from "../support/compare.ts";
import { Server } from "../support/server.ts";
import { type Service, startRedis } from "../support/servers.ts";
import { Store } from "../support/store.ts";

async function startJobdeck(): Promise<Service> {
  const store = await Store.create("SQLite");
  const server = await Server.start(store);
  const remove = async (): Promise<void> => {
    await server[Symbol.asyncDispose]();
    await store[Symbol.asyncDispose]();
  };
  return { port: Number(new URL(server.origin).port), child: server.child, [Symbol.asyncDispose]: remove };
}

function startSyncedRedis(): Promise<Service> {
  return startRedis("sync every write");
}

export async function typescriptClient(plan: Plan): Promise<void> {
  const jobs = plan.jobs(30_000);
  await compare(`One TypeScript worker, ${number(jobs)} jobs`, plan.rounds, {
    "Jobdeck on SQLite": () => ofPeer("jobdeck-client", startJobdeck(), jobs),
    "Jobdeck, prefetch 900": () => ofPeer("jobdeck-client", startJobdeck(), jobs, "900"),
    "BullMQ, appendfsync always": () => ofPeer("bullmq", startSyncedRedis(), jobs),
  });
}

export async function pythonClient(plan: Plan): Promise<void> {
  const jobs = plan.jobs(5000);
  await compare(`One Python worker, ${number(jobs)} jobs; Redis has appendfsync always`, plan.rounds, {
    "Jobdeck, blocking": () => ofPythonPeer("jobdeck", startJobdeck(), jobs, "blocking"),
    "Jobdeck, asyncio": () => ofPythonPeer("jobdeck", startJobdeck(), jobs, "asyncio"),
    "Celery, solo": () => ofPythonPeer("celery", startSyncedRedis(), jobs, "solo"),
    "Celery, prefork": () => ofPythonPeer("celery", startSyncedRedis(), jobs, "prefork"),
    "RQ, SimpleWorker": () => ofPythonPeer("rq", startSyncedRedis(), jobs),
  });
}
