import { cpus, totalmem } from "node:os";
import { parseArgs } from "node:util";
import { fleet } from "./parts/fleet.ts";
import { live } from "./parts/live.ts";
import { rethinkdb } from "./parts/rethinkdb.ts";
import { scale, scaleRethinkDb } from "./parts/scale.ts";
import { sqlite } from "./parts/sqlite.ts";
import { attempt, type Plan } from "./support/compare.ts";

const PARTS: Record<string, (plan: Plan) => Promise<void>> = {
  sqlite,
  rethinkdb,
  fleet,
  live,
  scale,
  "scale-rethinkdb": scaleRethinkDb,
};

const USAGE = `Usage: scripts/bench [PART...] [OPTION...]

Tables go to standard output, and each round's figures to standard error.

Parts (all by default): ${Object.keys(PARTS).join(", ")}

  --rounds N   How often each contestant runs [default: 3]
  --scale X    Multiplies every number of jobs; 0.01 only tries the harness [default: 1]
  --size N     Jobs in the large store [default: 1000000 for scale, 200000 for scale-rethinkdb]`;

function positive(option: string, text: string): number {
  const value = Number(text);
  if (!(value > 0 && Number.isFinite(value))) throw new Error(`--${option} must be a number above 0`);
  return value;
}

function readArguments(): { parts: string[]; plan: Plan } {
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: {
      rounds: { type: "string", default: "3" },
      scale: { type: "string", default: "1" },
      size: { type: "string" },
      help: { type: "boolean", short: "h" },
    },
  });
  if (values.help) {
    console.log(USAGE);
    process.exit(0);
  }
  const unknown = positionals.find((name) => !Object.hasOwn(PARTS, name));
  if (unknown !== undefined) throw new Error(`there is no part named ${unknown}`);
  const factor = positive("scale", values.scale);
  return {
    parts: positionals.length > 0 ? positionals : Object.keys(PARTS),
    plan: {
      rounds: Math.ceil(positive("rounds", values.rounds)),
      // Enough that every status has jobs to page through.
      jobs: (usual) => Math.max(200, Math.round(usual * factor)),
      size: values.size === undefined ? undefined : Math.ceil(positive("size", values.size)),
    },
  };
}

function refuse(error: Error): never {
  console.error(`error: ${error.message}\n\n${USAGE}`);
  process.exit(2);
}

const { parts, plan } = await Promise.resolve().then(readArguments).catch(refuse);
const memory = Math.round(totalmem() / 2 ** 30);
console.log(`${cpus().length} cores of ${cpus()[0].model}, ${memory} GiB, Node.js ${process.version}.`);
console.log(`Medians of ${plan.rounds}, with their range.\n`);
for (const name of parts) {
  const began = performance.now();
  await attempt(name, () => PARTS[name](plan));
  console.error(`${name} took ${Math.round((performance.now() - began) / 1000)} s\n`);
}
