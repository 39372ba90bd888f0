import { realpathSync } from "node:fs";
import { cpus, totalmem } from "node:os";
import { parseArgs } from "node:util";
import { pythonClient, typescriptClient } from "./parts/clients.ts";
import { disk } from "./parts/disk.ts";
import { fleet } from "./parts/fleet.ts";
import { groups, groupsRethinkDb } from "./parts/groups.ts";
import { live } from "./parts/live.ts";
import { logLines } from "./parts/log-lines.ts";
import { longPages } from "./parts/long-pages.ts";
import { longPolling } from "./parts/long-polling.ts";
import { manyQueues } from "./parts/many-queues.ts";
import { migration } from "./parts/migration.ts";
import { overview } from "./parts/overview.ts";
import { remoteWorkers } from "./parts/remote-workers.ts";
import { rethinkdb } from "./parts/rethinkdb.ts";
import { scale, scaleRethinkDb } from "./parts/scale.ts";
import { sqlite } from "./parts/sqlite.ts";
import { uniqueKeys } from "./parts/unique-keys.ts";
import { workflowPage } from "./parts/workflow-page.ts";
import { workflows } from "./parts/workflows.ts";
import { attempt, type Plan } from "./support/compare.ts";

const PARTS: Record<string, (plan: Plan) => Promise<void>> = {
  sqlite,
  disk,
  rethinkdb,
  fleet,
  workflows,
  groups,
  "groups-rethinkdb": groupsRethinkDb,
  live,
  "remote-workers": remoteWorkers,
  typescript: typescriptClient,
  python: pythonClient,
  "long-polling": longPolling,
  "many-queues": manyQueues,
  "unique-keys": uniqueKeys,
  "long-pages": longPages,
  overview,
  "workflow-page": workflowPage,
  "log-lines": logLines,
  scale,
  "scale-rethinkdb": scaleRethinkDb,
  migration,
};

const USAGE = `Usage: scripts/bench [PART...] [OPTION...]

Tables go to standard output, and each round's figures to standard error.

Parts (all by default): ${Object.keys(PARTS).join(", ")}

  --rounds N          How often each contestant runs [default: 3]
  --scale X           Multiplies the numbers of jobs, queues and schedules; 0.01 only tries the harness [default: 1]
  --size N            Jobs in the large store [default: 1000000, or 200000 for scale-rethinkdb]
  --old-binary FILE   An older jobdeck, which fills the store for migration. That part runs only with this
  --check             Only checks the arguments`;

function positive(option: string, text: string): number {
  const value = Number(text);
  if (!(value > 0 && Number.isFinite(value))) throw new Error(`--${option} must be a number above 0`);
  return value;
}

function readArguments(): { parts: string[]; plan: Plan; onlyChecks: boolean } {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      rounds: { type: "string", default: "3" },
      scale: { type: "string", default: "1" },
      size: { type: "string" },
      "old-binary": { type: "string" },
      check: { type: "boolean" },
      help: { type: "boolean", short: "h" },
    },
  });
  if (values.help) {
    console.log(USAGE);
    process.exit(0);
  }
  const unknown = positionals.find((name) => !Object.hasOwn(PARTS, name));
  if (unknown !== undefined) throw new Error(`there is no part named ${unknown}`);
  const oldBinary = values["old-binary"] && realpathSync(values["old-binary"]);
  const canRun = (name: string): boolean => name !== "migration" || Boolean(oldBinary);
  if (!positionals.every(canRun)) throw new Error("migration needs --old-binary");
  const factor = positive("scale", values.scale);
  return {
    onlyChecks: Boolean(values.check),
    parts: positionals.length > 0 ? positionals : Object.keys(PARTS).filter(canRun),
    plan: {
      rounds: Math.ceil(positive("rounds", values.rounds)),
      // Enough that every status has jobs to page through.
      jobs: (usual) => Math.max(200, Math.round(usual * factor)),
      scaled: (usual) => Math.ceil(usual * factor),
      oldBinary,
      size: values.size === undefined ? undefined : Math.ceil(positive("size", values.size)),
    },
  };
}

function refuse(error: Error): never {
  console.error(`error: ${error.message}\n\n${USAGE}`);
  process.exit(2);
}

const { parts, plan, onlyChecks } = await Promise.resolve().then(readArguments).catch(refuse);
if (onlyChecks) process.exit(0);
const memory = Math.round(totalmem() / 2 ** 30);
console.log(`${cpus().length} cores of ${cpus()[0].model}, ${memory} GiB, Node.js ${process.version}.`);
console.log(`Medians of ${plan.rounds}, with their range.\n`);
for (const name of parts) {
  const began = performance.now();
  await attempt(name, () => PARTS[name](plan));
  console.error(`${name} took ${Math.round((performance.now() - began) / 1000)} s\n`);
}
