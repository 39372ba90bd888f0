// Bulk add, drain and add to start, each contestant in a process of its own and on a new server.

import { resolve } from "node:path";
import type { Report } from "../peers/peer.ts";
import type { PeerName } from "../peers/run.ts";
import { Child, PATIENCE_MS } from "../support/child.ts";
import type { Figures } from "../support/compare.ts";
import { newFolder } from "../support/leftovers.ts";
import type { Service } from "../support/servers.ts";
import { Store, type StoreKind } from "../support/store.ts";
import { CONCURRENCY } from "../support/workload.ts";
import { DRAIN } from "./drain.ts";

const RUN_PEER = resolve(import.meta.dirname, "../peers/run.ts");
const PYTHON_PEERS = resolve(import.meta.dirname, "../peers/python");
const PYTHON_CLIENT = resolve(import.meta.dirname, "../../clients/python/src");

const LABELS: Record<keyof Report, string> = {
  drainPerS: DRAIN,
  addPerS: "Bulk add, jobs/s",
  startP50Ms: "Add to start, p50, ms",
  lateP99Ms: "Lateness, p99, ms",
  fanOutPerS: "Fan-out and back, jobs/s",
  addedPerS: "The same with the adding, jobs/s",
  stepP50Ms: "Step to step, p50, ms",
};

/** A large drain on RethinkDB takes many minutes. */
const PATIENCE_MS_PER_JOB = 10;

async function figuresOf(child: Child, jobs: number = 0): Promise<Figures> {
  const report = await child.json<Figures>(PATIENCE_MS + jobs * PATIENCE_MS_PER_JOB);
  const reported = Object.entries(LABELS).filter(([key]) => key in report);
  return Object.fromEntries(reported.map(([key, label]) => [label, report[key]]));
}

export async function ofJobdeck(kind: StoreKind, jobs: number, ...options: string[]): Promise<Figures> {
  await using store = await Store.create(kind);
  await using child = store.start(
    "bench",
    "--json",
    "--jobs",
    `${jobs}`,
    "--concurrency",
    `${CONCURRENCY}`,
    ...options,
  );
  return await figuresOf(child, jobs);
}

export async function ofPeer(
  name: PeerName,
  starting: Promise<Service>,
  jobs: number,
  ...options: string[]
): Promise<Figures> {
  await using server = await starting;
  await using child = new Child(process.execPath, [
    ...process.execArgv,
    RUN_PEER,
    name,
    `${jobs}`,
    `${server.port}`,
    ...options,
  ]);
  return await figuresOf(child, jobs);
}

export async function ofPythonPeer(
  name: "jobdeck" | "celery" | "rq",
  starting: Promise<Service>,
  jobs: number,
  ...options: string[]
): Promise<Figures> {
  await using server = await starting;
  const args = [resolve(PYTHON_PEERS, `run_${name}.py`), `${jobs}`, `${server.port}`, ...options];
  // SIGKILL would leave the processes of Celery's pool behind.
  await using child = new Child("python", args, {
    env: { ...process.env, PYTHONPATH: PYTHON_CLIENT },
    killSignal: name === "celery" ? "SIGTERM" : "SIGKILL",
  });
  return await figuresOf(child, jobs);
}

/** For a peer that has no server, and makes its file in the folder that it runs in. */
async function ofEmbedded(command: string, args: string[]): Promise<Figures> {
  using folder = newFolder();
  await using child = new Child(command, args, { cwd: folder.path });
  return await figuresOf(child);
}

export function ofBunqueue(jobs: number): Promise<Figures> {
  return ofEmbedded("bun", [RUN_PEER, "bunqueue", `${jobs}`]);
}

export function ofHonker(jobs: number): Promise<Figures> {
  return ofEmbedded("bench-honker", [`${jobs}`]);
}
