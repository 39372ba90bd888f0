import { ofJobdeck, ofPeer } from "../measures/throughput.ts";
import { compare, number, type Plan } from "../support/compare.ts";
import { startRethinkDb } from "../support/servers.ts";

export async function rethinkdb(plan: Plan): Promise<void> {
  const jobs = plan.jobs(2000);
  await compare(`RethinkDB, ${number(jobs)} jobs`, plan.rounds, {
    Jobdeck: () => ofJobdeck("RethinkDB", jobs),
    "rethinkdb-job-queue": () => ofPeer("rethinkdb-job-queue", startRethinkDb(), jobs),
    "Bare by-key loop": () => ofPeer("bare-loop", startRethinkDb(), jobs),
  });
}
