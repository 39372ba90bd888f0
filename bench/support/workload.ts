// What every contestant gets. `jobdeck bench` and peers/honker have the same in Rust.

import { setTimeout as sleep } from "node:timers/promises";

export const HOST = "127.0.0.1";
export const QUEUE = "bench";
export const CONCURRENCY = 100;
const ADDED_AT_ONCE = 1000;

/** 160 bytes as JSON. */
export function payload(number: number): object {
  return { recipient: `user${number}@example.com`, subject: "Welcome", body: "x".repeat(100) };
}

export function* batches(jobs: number, size: number = ADDED_AT_ONCE): Generator<object[]> {
  for (let first = 0; first < jobs; first += size) {
    yield Array.from({ length: Math.min(size, jobs - first) }, (_, offset) => payload(first + offset));
  }
}

/** No call waits for an earlier one, so a slow server does not lower the rate. */
export async function steadily<T>(
  items: Iterable<T>,
  perSecond: number,
  send: (item: T) => Promise<unknown>,
): Promise<void> {
  const calls = [...items].map(async (item, number) => {
    await sleep((number / perSecond) * 1000);
    await send(item);
  });
  await Promise.all(calls);
}

export function names(prefix: string, count: number): string[] {
  return Array.from({ length: count }, (_, number) => `${prefix}-${number}`);
}

/** Configuration that gives each of `names` the same settings. */
export function tables(section: "queues" | "schedules", names: string[], settings: string = ""): string {
  return names.map((name) => `[${section}.${name}]\n${settings}\n`).join("");
}
