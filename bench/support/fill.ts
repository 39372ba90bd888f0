// Fills the queue through `jobdeck import`, which takes one write for a job in any status.

import { randomUUID } from "node:crypto";
import { pipeline } from "node:stream/promises";
import { number } from "./compare.ts";
import { type Status, specimens } from "./specimens.ts";
import type { Store } from "./store.ts";
import { QUEUE } from "./workload.ts";

const DAY_MS = 24 * 60 * 60 * 1000;
/** The jobs of each status are spread evenly over this long. */
export const SPAN_MS = DAY_MS / 2;
const LINES_AT_ONCE = 100;

/** 75% completed, and 5% of each other kind. */
export const MIX: Status[] = [
  ...Array<Status>(15).fill("completed"),
  "terminated",
  "cancelled",
  "failed",
  "scheduled",
  "ready",
];

type Copier = (id: string, time: number) => string;

/** What had happened to the specimen happens at `time`, and what was still to come is two days after it. */
function copier(specimen: string): Copier {
  const mark = (date: string): string => (Date.parse(date) > Date.now() ? "<later>" : "<then>");
  const form = specimen
    .replaceAll(JSON.parse(specimen).id, "<id>")
    .replace(/\d{4}-\d\d-\d\dT[\d:.]+Z/g, mark);
  return (id, time) =>
    `${form}\n`
      .replaceAll("<id>", id)
      .replaceAll("<then>", new Date(time).toISOString())
      .replaceAll("<later>", new Date(time + 2 * DAY_MS).toISOString());
}

/** The jobs take the statuses of `mix` in turn. Gives their ids. */
export async function fill(store: Store, jobs: number, mix: Status[]): Promise<string[]> {
  const [made, first] = [await specimens(store.binary), Date.now() - SPAN_MS];
  const copiers = mix.map((status) => copier(made[status]));
  const ids: string[] = Array.from({ length: jobs }, () => randomUUID());
  const line = (number: number): string =>
    copiers[number % mix.length](ids[number], first + (number / jobs) * SPAN_MS);
  function* chunks(): Generator<string> {
    for (let from = 0; from < jobs; from += LINES_AT_ONCE) {
      yield Array.from({ length: Math.min(LINES_AT_ONCE, jobs - from) }, (_, at) => line(from + at)).join("");
    }
  }
  await using importer = store.start("import", QUEUE, "-");
  // If the pipe breaks, the importer says why.
  await pipeline(chunks(), importer.process.stdin).finally(() => importer.succeeded());
  return ids;
}

export async function fillAloud(store: Store, jobs: number, mix: Status[]): Promise<string[]> {
  const began = performance.now();
  const ids = await fill(store, jobs, mix);
  console.error(`Stored ${number(jobs)} jobs in ${number((performance.now() - began) / 1000)} s`);
  return ids;
}
