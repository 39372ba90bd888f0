// The first start of a server on a large SQLite file that an older binary wrote. Each round has a new copy.

import { execFileSync } from "node:child_process";
import { cpSync } from "node:fs";
import { compare, type Figures, number, type Plan } from "../support/compare.ts";
import { fillAloud, MIX } from "../support/fill.ts";
import { Server } from "../support/server.ts";
import { timed } from "../support/statistics.ts";
import { Store } from "../support/store.ts";
import { bytesInUnlinkedFiles } from "../support/usage.ts";

const SAMPLE_MS = 50;
const PATIENCE_MS = 600_000;

async function run(original: Store, jobs: number): Promise<Figures> {
  await using store = await Store.create("SQLite");
  cpSync(original.folder.path, store.folder.path, { recursive: true });
  // Otherwise the migration's first sync would write the whole copy.
  execFileSync("sync", store.files());
  const before = store.bytes();

  await using server = await Server.launch(store, "");
  let peak = before;
  // SQLite unlinks its temporary files as soon as it has opened them.
  const sampler = setInterval(() => {
    peak = Math.max(peak, store.bytes() + bytesInUnlinkedFiles(server.child));
  }, SAMPLE_MS);
  const ms = await timed(() => server.answers("/readyz", PATIENCE_MS)).finally(() => clearInterval(sampler));
  const memory = server.megabytes("peak");
  await server.hasCounted("total", jobs);
  await server.stop();
  return {
    "Until /readyz gives 200, s": ms / 1000,
    "Memory at its peak, MB": memory,
    "Disk before, MB": before / 1e6,
    "Disk at its peak, MB": Math.max(peak, store.bytes()) / 1e6,
    "Disk after, MB": store.bytes() / 1e6,
  };
}

export async function migration(plan: Plan): Promise<void> {
  const jobs = plan.size ?? plan.jobs(1_000_000);
  await using original = await Store.create("SQLite", plan.oldBinary);
  await fillAloud(original, jobs, MIX);
  await compare("Migrating a SQLite file", plan.rounds, {
    [`${number(jobs)} jobs`]: () => run(original, jobs),
  });
}
