// How long a server takes to answer, one request at a time, about a queue that `fill` made.

import type { Figures } from "../support/compare.ts";
import { SPAN_MS } from "../support/fill.ts";
import { API, type Page, QUEUE_PATH, Server } from "../support/server.ts";
import { percentile, timed } from "../support/statistics.ts";
import type { Store } from "../support/store.ts";

const LISTS = ["all", "waiting", "ready", "scheduled", "completed", "failed", "terminated", "cancelled"];
const DEPTHS = { least: 0.5, most: 0.85 };

/**
 * Paging that far would take minutes. A cursor starts with a time in milliseconds that rises along its
 * list, and the jobs are spread evenly, so this moves the first one on. It checks where that leads.
 */
async function deepCursors(server: Server, status: string): Promise<() => string> {
  const path = `${API}/jobs?status=${status}&limit=1`;
  const first = await server.json<Page>(path);
  const cursorAt = (depth: number): string =>
    `${first.next}`.replace(/^-?\d+/, (key) => `${Number(key) + Math.round(depth * SPAN_MS)}`);
  const [found] = (await server.json<Page>(`${path}&cursor=${cursorAt(DEPTHS.most)}`)).jobs;
  const distance = Math.abs(Date.parse(found?.dateCreated) - Date.parse(first.jobs[0].dateCreated));
  if (!(distance >= DEPTHS.least * SPAN_MS))
    throw new Error(`the cursor is not deep in the list of ${status}`);
  return () => cursorAt(DEPTHS.least + Math.random() * (DEPTHS.most - DEPTHS.least));
}

async function requests(server: Server, ids: string[]): Promise<Record<string, () => string>> {
  const anyJob = (): string => ids[Math.floor(Math.random() * ids.length)];
  const anyDepth = await deepCursors(server, "all");
  const paths: Record<string, () => string> = {
    "Overview page": () => "/",
    "Queue page": () => QUEUE_PATH,
    "Queue page, deep": () => `${QUEUE_PATH}?cursor=${anyDepth()}`,
    "Job page": () => `${QUEUE_PATH}/jobs/${anyJob()}`,
    Counts: () => API,
    "One job": () => `${API}/jobs/${anyJob()}`,
    "List of active, which is empty": () => `${API}/jobs?status=active`,
  };
  for (const status of LISTS) {
    // Its halves are days apart, so it is not spread evenly.
    const cursor = status === "waiting" ? undefined : await deepCursors(server, status);
    paths[`List of ${status}`] = () => `${API}/jobs?status=${status}`;
    if (cursor) paths[`List of ${status}, deep`] = () => `${API}/jobs?status=${status}&cursor=${cursor()}`;
  }
  return paths;
}

export interface Reader extends AsyncDisposable {
  read(samples: number): Promise<Figures>;
}

export async function startReader(store: Store, ids: string[]): Promise<Reader> {
  const server = await Server.start(store);
  const read = async (samples: number): Promise<Figures> => {
    // On RethinkDB the first of these waits while the server counts the table.
    const { total } = await server.counts();
    if (total !== ids.length) throw new Error(`the queue has ${total} jobs, not ${ids.length}`);
    const figures: Figures = {};
    for (const [label, path] of Object.entries(await requests(server, ids))) {
      const times: number[] = [];
      while (times.length < samples) times.push(await timed(() => server.text(path())));
      figures[`${label}, p95, ms`] = percentile(times, 95);
    }
    return { ...figures, "Server memory at its peak, MB": server.megabytes("peak") };
  };
  return { read, [Symbol.asyncDispose]: () => server[Symbol.asyncDispose]() };
}
