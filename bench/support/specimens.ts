// One real job in each status, as an export has it, so that copies have true fields and logs.

import { API, type Job, Server } from "./server.ts";
import { Store } from "./store.ts";
import { payload } from "./workload.ts";

export type Status = "ready" | "scheduled" | "completed" | "failed" | "terminated" | "cancelled";
export type Specimens = Record<Status, string>;

const LATER = { delay: "1 day" };

async function make(binary: string): Promise<Specimens> {
  await using store = await Store.create("SQLite", binary);
  await using server = await Server.start(store);
  const add = async (fields: object = {}): Promise<string> =>
    (await server.json<Job>(`${API}/jobs`, { payload: payload(0), ...fields })).id;
  const act = async (id: string, action: string, body: object): Promise<string> =>
    (await server.json<Job>(`${API}/jobs/${id}/${action}`, body)).id;
  const run = async (id: string, outcome: string, report: object = {}): Promise<string> => {
    const [{ attempt }] = await server.json<{ attempt: string }[]>(`${API}/claim`, { worker: "bench" });
    return act(id, outcome, { attempt, ...report });
  };
  const failure = { error: "The mail server refused the message" };
  const ids: Specimens = {
    completed: await run(await add(), "complete"),
    terminated: await run(await add({ retryMax: 0 }), "fail", failure),
    failed: await act(await run(await add(), "fail", failure), "delay", LATER),
    cancelled: await act(await add(), "cancel", {}),
    scheduled: await add(LATER),
    ready: await add(),
  };
  const lines = (await server.text(`${API}/export`)).split("\n");
  const exported = Object.entries(ids).map(([status, id]) => [
    status,
    lines.find((line) => line.includes(id)),
  ]);
  return Object.fromEntries(exported);
}

const made: Record<string, Promise<Specimens>> = {};

/** They come from the binary that will import them, since an older one may not read a newer export. */
export function specimens(binary: string): Promise<Specimens> {
  made[binary] ??= make(binary);
  return made[binary];
}
