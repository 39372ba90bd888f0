// How long a browser takes to draw the page of a very large workflow, in several shapes.

import type { Browser, Page as Tab } from "playwright-core";
import { openLive, startBrowser } from "../support/browser.ts";
import { compare, type Figures, number, type Plan } from "../support/compare.ts";
import { Server } from "../support/server.ts";
import { Store } from "../support/store.ts";
import { payload, QUEUE } from "../support/workload.ts";

/** The numbers of the jobs that a job waits for, in a workflow of `jobs`. */
type Shape = (job: number, jobs: number) => number[];

const MESH_WIDTH = 100;

const SHAPES: Record<string, Shape> = {
  "Fan-out and back": (job, jobs) => {
    if (job === jobs - 1) return Array.from({ length: jobs - 2 }, (_, other) => other + 1);
    return job === 0 ? [] : [0];
  },
  Chain: (job) => (job === 0 ? [] : [job - 1]),
  Mesh: (job) => [job - MESH_WIDTH, job - MESH_WIDTH - 7].filter((other) => other >= 0),
};

/** The page comes with its graph, so its first paint has it. */
async function firstPaint(tab: Tab, url: string): Promise<number> {
  await openLive(tab, url);
  return tab.evaluate<number>(`performance.getEntriesByName("first-contentful-paint")[0].startTime`);
}

/** From a click on the workflow's name until the frame that shows its graph. */
function afterClick(tab: Tab): Promise<number> {
  return tab.evaluate<number>(`(async () => {
    const began = performance.now();
    document.querySelector(".workflows a.name").click();
    while (!document.querySelector(".node")) await new Promise(requestAnimationFrame);
    await new Promise((done) => setTimeout(done));
    return performance.now() - began;
  })()`);
}

async function run(browser: Browser, shape: Shape, count: number): Promise<Figures> {
  await using store = await Store.create("SQLite");
  await using server = await Server.start(store);
  const jobs = Array.from({ length: count }, (_, job) => [
    `job-${job}`,
    { queue: QUEUE, payload: payload(job), after: shape(job, count).map((other) => `job-${other}`) },
  ]);
  const { id } = await server.json<{ id: string }>("/api/v1/workflows", { jobs: Object.fromEntries(jobs) });
  await using tab = await browser.newPage({ viewport: { width: 1440, height: 820 } });
  await openLive(tab, `${server.origin}/workflows`);
  return {
    "After a click in the list, ms": await afterClick(tab),
    "After loading its address, ms": await firstPaint(tab, `${server.origin}/workflows/${id}`),
    "Boxes drawn": await tab.locator(".node").count(),
    "HTML, decompressed, KB": Buffer.byteLength(await server.text(`/workflows/${id}`)) / 1000,
  };
}

export async function workflowPage(plan: Plan): Promise<void> {
  const jobs = Math.min(plan.scaled(10_000), 10_000);
  await using browser = await startBrowser();
  const runs = Object.entries(SHAPES).map(([name, shape]) => [name, () => run(browser, shape, jobs)]);
  await compare(`Drawing a workflow of ${number(jobs)} jobs`, plan.rounds, Object.fromEntries(runs));
}
