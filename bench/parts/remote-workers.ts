// A drain by remote workers that each claim one job, complete it, and claim again.

import { DRAIN, load } from "../measures/drain.ts";
import { compare, type Figures, type Plan } from "../support/compare.ts";
import { type RemoteWorker, startRemoteWorkers } from "../support/remote-worker.ts";
import { API, Server } from "../support/server.ts";
import { perSecond } from "../support/statistics.ts";
import { Store, type StoreKind } from "../support/store.ts";
import { cpuPerJob } from "../support/usage.ts";

/** No claim is made after this long, so a slow contestant takes no longer than a fast one. */
const CLAIMING_MS = 5000;

async function run(kind: StoreKind, count: number, jobs: number): Promise<Figures> {
  await using store = await Store.create(kind);
  await load(store, jobs);
  await using server = await Server.start(store);
  using workers = await startRemoteWorkers(server, count);
  await server.text(`${API}/resume`, {});

  const [deadline, cpuBefore] = [performance.now() + CLAIMING_MS, process.cpuUsage()];
  let claims = 0;
  const work = async (worker: RemoteWorker): Promise<void> => {
    while (claims < jobs && performance.now() < deadline) {
      claims++;
      await worker.report(await worker.claimNext(), "complete");
    }
  };
  const usage = await server.usage(() => Promise.all(workers.map(work)));
  const { user, system } = process.cpuUsage(cpuBefore);
  await server.hasCounted("completed", claims);
  return {
    [DRAIN]: perSecond(claims, usage.ms),
    ...cpuPerJob(usage, claims),
    "The workers' own CPU, % of a core": ((user + system) / 1000 / usage.ms) * 100,
  };
}

export async function remoteWorkers(plan: Plan): Promise<void> {
  await compare("Remote workers that each claim one job at a time", plan.rounds, {
    "SQLite, 4": () => run("SQLite", 4, plan.jobs(20_000)),
    "SQLite, 200": () => run("SQLite", 200, plan.jobs(20_000)),
    "RethinkDB, 4": () => run("RethinkDB", 4, plan.jobs(2000)),
    "RethinkDB, 200": () => run("RethinkDB", 200, plan.jobs(2000)),
  });
}
