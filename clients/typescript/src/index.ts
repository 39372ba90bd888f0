export type { ActiveJob, Handler } from "./active-job.ts";
export { type AddOptions, type CallOptions, Client, type ClientOptions, type WaitOptions } from "./client.ts";
export {
  ApiError,
  Cancelled,
  GiveUp,
  JobdeckError,
  RetryAfter,
  Snooze,
  Unreachable,
  WaitTimeout,
} from "./errors.ts";
export type * from "./types.ts";
export { Worker, type WorkerOptions } from "./worker.ts";
