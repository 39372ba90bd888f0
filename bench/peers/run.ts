// run.ts PEER JOBS [PORT [OPTION...]]: measures one peer, and prints its report as a line of JSON.

import type { Report } from "./peer.ts";

type Module = { run: (jobs: number, port: number, ...options: string[]) => Promise<Report> };
export type PeerName =
  "bullmq" | "bullmq-flows" | "graphile-worker" | "rethinkdb-job-queue" | "bare-loop" | "jobdeck-client";

const [name, jobs, port, ...options] = process.argv.slice(2);
// Only the one is loaded, so that none runs with another's globals.
const peer: Module = await import(`./${name}.ts`);
const report = await peer.run(Number(jobs), Number(port), ...options);
// Their connections would keep the process alive.
process.stdout.write(`${JSON.stringify(report)}\n`, () => process.exit(0));
