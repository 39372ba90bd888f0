// Runs contestants in turn, round after round, so that a slow minute falls on all of them alike.

import { median } from "./statistics.ts";

export interface Plan {
  rounds: number;
  /** Applies `--scale`. */
  jobs: (usual: number) => number;
  /** Applies `--scale` to a number of queues or schedules. */
  scaled: (usual: number) => number;
  size?: number;
  oldBinary?: string;
}

/** By the label of their row. */
export type Figures = Record<string, number>;
export type Contestants = Record<string, () => Promise<Figures>>;

export function number(value: number): string {
  return value.toLocaleString(
    "en-US",
    Math.abs(value) < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 },
  );
}

/** A failure is printed and sets the exit code, and the run goes on. */
export async function attempt(name: string, work: () => Promise<void>): Promise<void> {
  try {
    await work();
  } catch (error) {
    console.error(`FAILED: ${name}:`, error);
    process.exitCode = 1;
  }
}

function cell(runs: Figures[], label: string, rounds: number): string {
  if (runs.length === 0) return "failed";
  const values = runs.flatMap((run) => run[label] ?? []);
  if (values.length === 0) return "";
  const range =
    values.length > 1 ? ` (${number(Math.min(...values))} to ${number(Math.max(...values))})` : "";
  return number(median(values)) + range + (runs.length < rounds ? `, ${rounds - runs.length} failed` : "");
}

function table(results: Map<string, Figures[]>, rounds: number): string {
  const columns = [...results.values()];
  const labels = new Set(columns.flat().flatMap(Object.keys));
  const rows = [
    ["", ...results.keys()],
    ["---", ...columns.map(() => "---")],
    ...[...labels].map((label) => [label, ...columns.map((runs) => cell(runs, label, rounds))]),
  ];
  return rows.map((row) => `| ${row.join(" | ")} |\n`).join("");
}

export async function compare(title: string, rounds: number, contestants: Contestants): Promise<void> {
  const results = new Map<string, Figures[]>(Object.keys(contestants).map((name) => [name, []]));
  for (let round = 1; round <= rounds; round++) {
    for (const [name, runs] of results) {
      await attempt(`${title}: ${name}`, async () => {
        const figures = await contestants[name]();
        runs.push(figures);
        const said = Object.entries(figures).map(([label, value]) => `${label}: ${number(value)}`);
        console.error(`[${round}/${rounds}] ${name}. ${said.join("; ")}`);
      });
    }
  }
  console.log(`\n### ${title}\n\n${table(results, rounds)}`);
}
