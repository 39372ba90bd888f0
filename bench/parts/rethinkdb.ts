import { ofJobdeck, ofPeer } from "../measures/throughput.ts";
import { compare, number, type Plan } from "../support/compare.ts";
import { startRethinkDb } from "../support/servers.ts";

export async function rethinkdb(plan: Plan): Promise<void> {
  const jobs = plan.jobs(2000);
  await compare(`RethinkDB, ${number(jobs)} jobs`, plan.rounds, {
    "Jobdeck, its own table": () => ofJobdeck("RethinkDB", jobs),
    "Jobdeck, a table shared with Node": () => ofJobdeck("RethinkDB", jobs, "--node-indexes"),
    "rethinkdb-job-queue": () => ofPeer("rethinkdb-job-queue", startRethinkDb(), jobs),
    "Bare by-key loop": () => ofPeer("bare-loop", startRethinkDb(), jobs),
  });
}
