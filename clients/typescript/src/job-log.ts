// Copies what a handler writes to the console into its job's log.

import { AsyncLocalStorage } from "node:async_hooks";
import { format } from "node:util";
import type { ActiveJob } from "./active-job.ts";
import type { Level } from "./types.ts";

/** The console's other methods, such as `table` and `trace`, call these. */
const LEVELS = {
  debug: "information",
  log: "information",
  info: "information",
  warn: "warning",
  error: "error",
} satisfies Record<string, Level>;

export const currentJob = new AsyncLocalStorage<ActiveJob | undefined>();

let users = 0;
let restorers: (() => void)[] = [];

function wrap(method: keyof typeof LEVELS): () => void {
  const original = console[method];
  const wrapper = (...values: unknown[]): void => {
    currentJob.getStore()?.log(format(...values), { level: LEVELS[method] });
    // Another library's wrapper may call a second method, which must not log the line again.
    currentJob.run(undefined, () => original.apply(console, values));
  };
  console[method] = wrapper;
  return () => {
    if (console[method] === wrapper) console[method] = original;
  };
}

/** Several workers in one process share the wrappers, so that no line is logged twice. */
export async function capturing<T>(work: () => Promise<T>): Promise<T> {
  if (users++ === 0) restorers = (Object.keys(LEVELS) as (keyof typeof LEVELS)[]).map(wrap);
  try {
    return await work();
  } finally {
    if (--users === 0) for (const restore of restorers) restore();
  }
}
