import { DRAIN, drain, load } from "../measures/drain.ts";
import { compare, type Figures, number, type Plan } from "../support/compare.ts";
import { startRedis } from "../support/servers.ts";
import { Store } from "../support/store.ts";
import { HOST } from "../support/workload.ts";

async function run(jobs: number, processes: number, dispatch?: "redis"): Promise<Figures> {
  await using store = await Store.create("RethinkDB");
  await using redis = dispatch && (await startRedis("none"));
  const options = redis ? ["--dispatch", `redis://${HOST}:${redis.port}`] : [];
  await load(store, jobs);
  return { [DRAIN]: await drain(store, jobs, processes, ...options) };
}

export async function fleet(plan: Plan): Promise<void> {
  const jobs = plan.jobs(2000);
  await compare(`Worker processes on one RethinkDB queue, ${number(jobs)} jobs`, plan.rounds, {
    One: () => run(jobs, 1),
    Four: () => run(jobs, 4),
    "One, with Redis": () => run(jobs, 1, "redis"),
    "Four, with Redis": () => run(jobs, 4, "redis"),
  });
}
