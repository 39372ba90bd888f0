// run.ts PEER PORT JOBS: measures one peer, and prints its report as a line of JSON.

import type { Report } from "./peer.ts";

type Module = { run: (port: number, jobs: number) => Promise<Report> };
export type PeerName = "bullmq" | "graphile-worker" | "rethinkdb-job-queue" | "bare-loop";

const [name, port, jobs] = process.argv.slice(2);
// Only the one is loaded, so that none runs with another's globals.
const peer: Module = await import(`./${name}.ts`);
const report = await peer.run(Number(port), Number(jobs));
// Their connections would keep the process alive.
process.stdout.write(`${JSON.stringify(report)}\n`, () => process.exit(0));
