// What a browser is sent for a page that lists very many things, while a few jobs are added each second.

import { setTimeout as sleep } from "node:timers/promises";
import type { Browser, Page as Tab } from "playwright-core";
import { openLive, startBrowser } from "../support/browser.ts";
import { compare, type Figures, number, type Plan } from "../support/compare.ts";
import { Server } from "../support/server.ts";
import { perSecond } from "../support/statistics.ts";
import { Store } from "../support/store.ts";
import { names, payload, QUEUE, steadily, tables } from "../support/workload.ts";

const ADDS_PER_SECOND = 5;
const ADDS = 40;
/** For what a page loads just after it goes live. */
const SETTLE_MS = 2000;

/** In bytes. */
interface Traffic {
  webSocket: number;
  http: number;
  httpDecompressed: number;
}

/** The figures that it gives go on rising. */
async function countTraffic(tab: Tab): Promise<Traffic> {
  const traffic: Traffic = { webSocket: 0, http: 0, httpDecompressed: 0 };
  const devTools = await tab.context().newCDPSession(tab);
  devTools.on("Network.webSocketFrameReceived", ({ response }) => {
    const isText = response.opcode === 1;
    traffic.webSocket += Buffer.byteLength(response.payloadData, isText ? "utf8" : "base64");
  });
  devTools.on("Network.loadingFinished", ({ encodedDataLength }) => {
    traffic.http += encodedDataLength;
  });
  devTools.on("Network.dataReceived", ({ dataLength }) => {
    traffic.httpDecompressed += dataLength;
  });
  await devTools.send("Network.enable");
  return traffic;
}

/** The jobs go to `queues` in turn. */
async function run(browser: Browser, path: string, queues: string[], config: string = ""): Promise<Figures> {
  await using store = await Store.create("SQLite");
  await using server = await Server.launch(store, tables("queues", queues) + config);
  await server.answers("/readyz");
  await using tab = await browser.newPage({ viewport: { width: 1440, height: 820 } });
  const traffic = await countTraffic(tab);
  const [html] = await Promise.all([
    tab.waitForResponse(server.origin + path),
    openLive(tab, server.origin + path),
  ]);
  const [sent, decompressed] = [
    (await html.request().sizes()).responseBodySize,
    Buffer.byteLength(await server.text(path)),
  ];
  await sleep(SETTLE_MS);

  const before = { ...traffic };
  const usage = await server.usage(() =>
    steadily(Array(ADDS).keys(), ADDS_PER_SECOND, (job) =>
      server.text(`/api/v1/queues/${queues[job % queues.length]}/jobs`, { payload: payload(job) }),
    ),
  );
  const rate = (kind: keyof Traffic): number => perSecond((traffic[kind] - before[kind]) / 1000, usage.ms);
  return {
    "HTML, KB": sent / 1000,
    "HTML, decompressed, KB": decompressed / 1000,
    "Then over WebSocket, KB/s": rate("webSocket"),
    "Then over HTTP, KB/s": rate("http"),
    "Then over HTTP, decompressed, KB/s": rate("httpDecompressed"),
    "Server CPU, % of a core": (usage.cpuMs / usage.ms) * 100,
  };
}

export async function longPages(plan: Plan): Promise<void> {
  const [queues, schedules] = [names("queue", plan.scaled(500)), names("schedule", plan.scaled(1000))];
  const yearly = tables("schedules", schedules, `queue = "${QUEUE}"\ncron = "@yearly"`);
  await using browser = await startBrowser();
  await compare(`Sent to a browser, at ${ADDS_PER_SECOND} adds a second`, plan.rounds, {
    [`Overview, ${number(queues.length)} queues`]: () => run(browser, "/", queues),
    [`Schedules, ${number(schedules.length)}`]: () => run(browser, "/schedules", [QUEUE], yearly),
  });
}
