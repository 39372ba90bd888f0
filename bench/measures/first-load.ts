// What a browser with an empty cache is sent for the overview.

import { once } from "node:events";
import { get } from "node:http";
import { basename } from "node:path";
import { buffer } from "node:stream/consumers";
import { compare, type Figures } from "../support/compare.ts";
import { Server } from "../support/server.ts";
import { Store } from "../support/store.ts";

/** `fetch` would decompress it. */
async function kilobytesSent(url: string, encoding: string): Promise<number> {
  const [reply] = await once(get(url, { headers: { "accept-encoding": encoding } }), "response");
  if (reply.statusCode !== 200) throw new Error(`${url} gave ${reply.statusCode}`);
  return (await buffer(reply)).length / 1000;
}

async function sizes(server: Server, encoding: string): Promise<Figures> {
  const assets = new Set((await server.text("/")).match(/\/assets\/[^"\s]+/g));
  if (![...assets].some((path) => path.endsWith(".wasm"))) throw new Error("the page names no wasm");
  const figures: Figures = {};
  for (const path of ["/", ...assets]) {
    figures[basename(path) || "The page"] = await kilobytesSent(server.origin + path, encoding);
  }
  return { ...figures, Total: Object.values(figures).reduce((sum, size) => sum + size) };
}

export async function firstLoad(): Promise<void> {
  await using store = await Store.create("SQLite");
  await using server = await Server.start(store);
  await compare("First load, KB", 1, {
    br: () => sizes(server, "br, gzip"),
    gzip: () => sizes(server, "gzip"),
  });
}
