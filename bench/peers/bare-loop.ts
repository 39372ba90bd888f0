// The least that a worker must ask of RethinkDB: two guarded, logged and synced updates of each job, by
// primary key and in batches. It knows the ids beforehand and reads nothing. The rows and the five indexes
// are rethinkdb-job-queue's.

import { perSecond, timed } from "../support/statistics.ts";
import { batches, CONCURRENCY, HOST, QUEUE } from "../support/workload.ts";
import type { Report } from "./peer.ts";
import { add, open } from "./rethinkdb-job-queue.ts";

/** The driver has no types. */
type Row = (field: string) => { eq(value: string): unknown; append(entry: object): unknown };

export async function run(jobs: number, port: number): Promise<Report> {
  const producer = await open(port);
  const { r, db, id: queueId } = producer;
  const ids: unknown[] = [];
  for (const batch of batches(jobs)) ids.push(...(await add(producer, batch)).map((job) => job.id));
  // Its changefeed would be work for the server that the loop does not need.
  const connection = await r.connect({ host: HOST, port });
  await producer.stop();

  const move = async (keys: unknown[], from: string, status: string, fields: object): Promise<void> => {
    const entry = { date: r.now(), queueId, message: status, type: "information", status, retryCount: 0 };
    const change = (row: Row): unknown =>
      r.branch(row("status").eq(from), { ...fields, status, queueId, log: row("log").append(entry) }, {});
    const { replaced } = await r.db(db).table(QUEUE).getAll(r.args(keys)).update(change).run(connection);
    if (replaced !== keys.length) throw new Error(`${replaced} of ${keys.length} jobs became ${status}`);
  };
  const draining = await timed(async () => {
    while (ids.length > 0) {
      const keys = ids.splice(0, CONCURRENCY);
      await move(keys, "waiting", "active", {
        dateStarted: r.now(),
        dateEnable: r.now().add(300),
        processCount: 1,
      });
      await move(keys, "active", "completed", { dateFinished: r.now(), progress: 100 });
    }
  });
  return { drainPerS: perSecond(jobs, draining) };
}
