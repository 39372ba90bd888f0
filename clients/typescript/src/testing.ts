// Runs a handler in a unit test, with no server.

import { randomUUID } from "node:crypto";
import type { Handler } from "./active-job.ts";
import { Attempt, type Report } from "./attempt.ts";
import { capturing } from "./job-log.ts";
import { parse, stringify } from "./json.ts";
import type { Duration, Input, JobInfo, WorkflowStep } from "./types.ts";

/** What the job has besides its payload. */
export interface JobFields extends Partial<JobInfo> {
  inputs?: Record<string, Input>;
  checkpoint?: unknown;
  traceparent?: string;
}

/** What a handler did. Values have been through JSON, as they would on their way to the server. */
export interface HandlerRun {
  outcome: "complete" | "fail" | "give-up" | "snooze";
  result?: unknown;
  error?: string;
  stack?: string;
  /** Of a `Snooze` or a `RetryAfter`. */
  delay?: Duration;
  progress: number[];
  logs: string[];
  checkpoint?: unknown;
  added: WorkflowStep[];
}

/** Runs a handler once. What it throws is in the result, as for a worker. */
export async function runHandler<Payload>(
  handler: Handler<Payload>,
  payload?: Payload,
  fields: JobFields = {},
): Promise<HandlerRun> {
  const id = randomUUID();
  const usual = { id, name: id, queue: "test", priority: "normal", timeout: 300_000, error: null };
  const counts = { retryMax: 3, retryCount: 0, processCount: (fields.retryCount ?? 0) + 1 };
  const claimed = parse(stringify({ ...usual, ...counts, ...fields, payload: payload ?? null })) as object;
  const run: HandlerRun = {
    outcome: "complete",
    progress: [],
    logs: [],
    checkpoint: fields.checkpoint,
    added: [],
  };
  const report = (...[kind, json]: Report): void => {
    const { progress, message, add = [], retryAfter, ...rest } = parse(json) as Record<string, unknown>;
    if (kind === "progress") run.progress.push(progress as number);
    else if (kind === "log") run.logs.push(message as string);
    else if (kind === "checkpoint") run.checkpoint = rest.checkpoint;
    else Object.assign(run, { outcome: kind, added: add, delay: retryAfter }, rest);
  };
  report(...(await capturing(() => new Attempt(claimed, { report, poll: () => {} }).run(handler))));
  return run;
}
