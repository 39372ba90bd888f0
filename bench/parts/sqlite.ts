import { ofBunqueue, ofHonker, ofJobdeck, ofPeer } from "../measures/throughput.ts";
import { compare, number, type Plan } from "../support/compare.ts";
import { startPostgres, startRedis } from "../support/servers.ts";

export async function sqlite(plan: Plan): Promise<void> {
  const jobs = plan.jobs(30_000);
  await compare(`SQLite and its peers, ${number(jobs)} jobs`, plan.rounds, {
    "Jobdeck on SQLite": () => ofJobdeck("SQLite", jobs),
    "graphile-worker, batched": () => ofPeer("graphile-worker", startPostgres(), jobs),
    "BullMQ, appendfsync always": () => ofPeer("bullmq", startRedis("sync every write"), jobs),
    "honker, synchronous FULL": () => ofHonker(jobs),
    "bunqueue, durable adds, commits not synced": () => ofBunqueue(jobs),
  });
}
