// What RethinkDB writes to disk for a running job's log lines, by the size of the job's payload.

import { setTimeout as sleep } from "node:timers/promises";
import { compare, type Figures, type Plan } from "../support/compare.ts";
import { RemoteWorker } from "../support/remote-worker.ts";
import { API, Server } from "../support/server.ts";
import { median, timed } from "../support/statistics.ts";
import { Store } from "../support/store.ts";
import { names, payload } from "../support/workload.ts";

const LINES = 20;
/** RethinkDB tidies its files after a write has been answered. */
const SETTLE_MS = 1500;

async function run(payload: object): Promise<Figures> {
  await using store = await Store.create("RethinkDB");
  await using server = await Server.start(store);
  await server.text(`${API}/jobs`, { payload });
  using worker = new RemoteWorker(server, "worker");
  const job = await worker.claimNext();
  await sleep(SETTLE_MS);

  const times: number[] = [];
  const usage = await server.usage(async () => {
    for (const message of names("line", LINES))
      times.push(await timed(() => worker.report(job, "log", { message })));
    await sleep(SETTLE_MS);
  });
  return {
    "Written to disk, MB": usage.bytesWritten / 1e6,
    "Time per line, ms": times.reduce((sum, time) => sum + time) / LINES,
    "The first line, ms": times[0],
    "A later line, p50, ms": median(times.slice(1)),
  };
}

export async function logLines(plan: Plan): Promise<void> {
  await compare(`${LINES} log lines of one job on RethinkDB`, plan.rounds, {
    "Payload of 160 bytes": () => run(payload(0)),
    "Payload of 8 MB": () => run({ body: "x".repeat(8e6) }),
  });
}
