import type { Input, JobInfo, JobSettings, Level } from "./types.ts";

/** A job that this worker holds. Its reports are sent by another thread, so they need no `await`. */
export interface ActiveJob<Payload = unknown> extends Readonly<JobInfo> {
  readonly payload: Payload;
  /** How the jobs that it waited for ended, by their workflow keys, or else by their ids. */
  readonly inputs: Record<string, Input>;
  /** What an earlier attempt last saved. */
  readonly checkpoint?: unknown;
  /** The attempt's trace context, to be the parent of the handler's spans. */
  readonly traceparent?: string;
  /** Aborts when the job is cancelled, timed out or removed, or when the worker gives it up at shutdown. */
  readonly signal: AbortSignal;
  /** Like `signal.aborted`, but it also changes in a loop that never yields. */
  readonly cancelled: boolean;
  /** Throws `Cancelled` if the handler should stop. */
  throwIfCancelled(): void;
  /** Reports progress from 0 to 100, which restarts the job's timeout. It may throw `Cancelled`. */
  progress(percent: number): void;
  /** Adds an entry to the job's log, with any JSON as its data. */
  log(message: string, options?: { level?: Level; data?: unknown }): void;
  /** Saves up to 64 KiB of JSON for a later attempt, and restarts the job's timeout. */
  saveCheckpoint(checkpoint: unknown): void;
  /** Adds a job if this attempt completes. Whatever waits for this job waits for that one too. */
  add(queue: string, payload?: unknown, settings?: JobSettings): void;
}

/** What it returns is the job's result, and what it throws fails the attempt. */
export type Handler<Payload = unknown, Result = unknown> = (
  job: ActiveJob<Payload>,
) => Result | Promise<Result>;
