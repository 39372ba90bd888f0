import { Connection } from "./connection.ts";
import { API, type Server } from "./server.ts";

export interface Claimed<Payload = unknown> {
  id: string;
  attempt: string;
  payload: Payload;
}

/** A worker that takes one job at a time over HTTP. */
export class RemoteWorker extends Connection {
  constructor(
    server: Server,
    private readonly name: string,
  ) {
    super(server.origin);
  }

  async claim<Payload>(waitMs: number): Promise<Claimed<Payload> | undefined> {
    return JSON.parse(await this.post(`${API}/claim`, { worker: this.name, count: 1, wait: waitMs }))[0];
  }

  /** For a queue that is known to have a job. */
  async claimNext(): Promise<Claimed> {
    const job = await this.claim(60_000);
    if (!job) throw new Error(`${this.name} got no job in a minute`);
    return job;
  }

  async report(job: Claimed, report: "log" | "complete", fields: object = {}): Promise<void> {
    await this.post(`${API}/jobs/${job.id}/${report}`, { attempt: job.attempt, ...fields });
  }
}

export type RemoteWorkers = RemoteWorker[] & Disposable;

/** Each makes one claim, so that the server knows it before anything is timed. No job may be due. */
export async function startRemoteWorkers(server: Server, count: number): Promise<RemoteWorkers> {
  const workers = Array.from({ length: count }, (_, number) => new RemoteWorker(server, `worker-${number}`));
  await Promise.all(workers.map((worker) => worker.claim(0)));
  const close = (): void => {
    for (const worker of workers) worker[Symbol.dispose]();
  };
  return Object.assign(workers, { [Symbol.dispose]: close });
}
