// What a browser with an empty cache is sent for a page: every file that it asks for until the page is live.

import { once } from "node:events";
import { get } from "node:http";

import { buffer } from "node:stream/consumers";
import type { Browser } from "playwright-core";
import { openLive, startBrowser } from "../support/browser.ts";
import { compare, type Figures } from "../support/compare.ts";
import { API, type Job, QUEUE_PATH, Server } from "../support/server.ts";
import { Store } from "../support/store.ts";

/** `fetch` would decompress it. */
async function kilobytesSent(url: string, encoding: string): Promise<number> {
  const [reply] = await once(get(url, { headers: { "accept-encoding": encoding } }), "response");
  if (reply.statusCode !== 200) throw new Error(`${url} gave ${reply.statusCode}`);
  return (await buffer(reply)).length / 1000;
}

async function sizes(browser: Browser, url: string): Promise<Figures> {
  await using tab = await browser.newPage();
  const files: string[] = [];
  tab.on("request", (request) => request.method() === "GET" && files.push(request.url()));
  await openLive(tab, url);
  const total = async (encoding: string): Promise<number> =>
    (await Promise.all(files.map((file) => kilobytesSent(file, encoding)))).reduce((sum, size) => sum + size);
  return {
    "With Brotli": await total("br, gzip"),
    "With gzip": await total("gzip"),
    "Of that, the HTML": await kilobytesSent(url, "gzip"),
  };
}

export async function firstLoad(): Promise<void> {
  await using store = await Store.create("SQLite");
  await using server = await Server.start(store);
  await using browser = await startBrowser();
  const job = await server.json<Job>(`${API}/jobs`, { payload: {} });
  await compare("First load, KB", 1, {
    Overview: () => sizes(browser, server.origin),
    Queue: () => sizes(browser, server.origin + QUEUE_PATH),
    Job: () => sizes(browser, `${server.origin}${QUEUE_PATH}/jobs/${job.id}`),
    // One page of each of the other bundles.
    Workflows: () => sizes(browser, `${server.origin}/workflows`),
    Add: () => sizes(browser, `${server.origin}/add`),
    Schedules: () => sizes(browser, `${server.origin}/schedules`),
  });
}
