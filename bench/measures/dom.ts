// From a job's own timestamp to its row in the DOM, while jobs are added and run at a steady rate.
// The timestamp is taken before the commit, so the figures include the write.

import type { Browser, Page as Tab } from "playwright-core";
import { openLive, startBrowser } from "../support/browser.ts";
import { compare, type Figures, type Plan } from "../support/compare.ts";
import { API, type Job, type Page, QUEUE_PATH, Server } from "../support/server.ts";
import { median, percentile, perSecond } from "../support/statistics.ts";
import { Store, type StoreKind } from "../support/store.ts";
import { batches, steadily } from "../support/workload.ts";
import { startWorker } from "./drain.ts";

const JOBS_PER_SECOND: Record<StoreKind, number> = { SQLite: 200, RethinkDB: 100 };
const JOBS_PER_REQUEST = 5;

/** A list that has the latest first, and the date that puts a job there. */
interface List {
  change: string;
  status: string;
  date: "dateCreated" | "dateFinished";
}

const LISTS: List[] = [
  { change: "Added", status: "all", date: "dateCreated" },
  { change: "Completed", status: "completed", date: "dateFinished" },
];

/** When each row first appeared, by its job's id. */
type Sightings = Record<string, number>;

/** Runs in the browser. */
function noteRows(): Sightings {
  const seen: Sightings = {};
  new MutationObserver((changes) => {
    const now = Date.now();
    for (const node of changes.flatMap((change) => Array.from(change.addedNodes))) {
      if (node instanceof HTMLElement && node.dataset.id) seen[node.dataset.id] ??= now;
    }
  }).observe(document.body, { childList: true, subtree: true });
  return seen;
}

async function latest(server: Server, list: List, count: number): Promise<Job[]> {
  const jobs: Job[] = [];
  for (let cursor = ""; jobs.length < count; ) {
    const page = await server.json<Page>(`${API}/jobs?status=${list.status}&limit=500${cursor}`);
    jobs.push(...page.jobs);
    if (!page.next) break;
    cursor = `&cursor=${page.next}`;
  }
  return jobs.slice(0, count);
}

/** A job that was pushed off the page before it was drawn counts as shown once a later one is. */
function delays(latestFirst: Job[], since: List["date"], seen: Sightings): number[] {
  let laterSeen = Infinity;
  return latestFirst.map((job) => {
    laterSeen = Math.min(laterSeen, seen[job.id] ?? Infinity);
    return (seen[job.id] ?? laterSeen) - Date.parse(job[since]);
  });
}

/**
 * How much longer the last quarter of the jobs took than the first, from being added to being shown.
 * It is near 0 unless a backlog builds up.
 */
function backlogGrowth(latestFirst: Job[], seen: Sightings): number {
  const [times, quarter] = [delays(latestFirst, "dateCreated", seen), Math.ceil(latestFirst.length / 4)];
  return median(times.slice(0, quarter)) - median(times.slice(-quarter));
}

async function follow(tab: Tab, store: Store, server: Server, list: List, count: number): Promise<Figures> {
  await openLive(tab, `${server.origin}${QUEUE_PATH}?status=${list.status}`);
  const sightings = await tab.evaluateHandle(noteRows);
  await using worker = startWorker(store);
  await worker.printed(/^ready$/m);
  const requestsPerSecond = JOBS_PER_SECOND[store.kind] / JOBS_PER_REQUEST;
  await steadily(batches(count, JOBS_PER_REQUEST), requestsPerSecond, (batch) => server.add(batch));
  await worker.succeeded();
  const { total, completed } = await server.counts();
  if (completed !== total) throw new Error(`the worker left ${total - completed} jobs`);

  const jobs = await latest(server, list, count);
  await tab.locator(`[data-id="${jobs[0].id}"]`).waitFor();
  const seen = await sightings.jsonValue();
  const times = delays(jobs, list.date, seen);
  const span = Date.parse(jobs[0][list.date]) - Date.parse(jobs[count - 1][list.date]);
  return {
    [`${list.change} to DOM, p95, ms`]: percentile(times, 95),
    [`${list.change} to DOM, p50, ms`]: percentile(times, 50),
    [`${list.change}, jobs/s`]: perSecond(count - JOBS_PER_REQUEST, span),
    [`${list.change}, growth of the backlog, ms`]: backlogGrowth(jobs, seen),
    [`${list.change} and never drawn, %`]: (jobs.filter((job) => !seen[job.id]).length / count) * 100,
  };
}

async function run(browser: Browser, kind: StoreKind, jobs: number): Promise<Figures> {
  await using store = await Store.create(kind);
  await using server = await Server.start(store);
  await using tab = await browser.newPage({ viewport: { width: 1440, height: 820 } });
  const figures: Figures = {};
  for (const list of LISTS) Object.assign(figures, await follow(tab, store, server, list, jobs));
  return figures;
}

export async function changeToDom(plan: Plan): Promise<void> {
  const jobs = plan.jobs(800);
  await using browser = await startBrowser();
  await compare("From a change to the browser's DOM", plan.rounds, {
    [`SQLite, ${JOBS_PER_SECOND.SQLite} jobs/s`]: () => run(browser, "SQLite", jobs),
    [`RethinkDB, ${JOBS_PER_SECOND.RethinkDB} jobs/s`]: () => run(browser, "RethinkDB", jobs),
  });
}
