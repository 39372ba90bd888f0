// What a worker and its sidecar say to each other. The sidecar numbers the attempts of all queues together.

import type { Endpoint } from "../http.ts";

export type ReportKind =
  "heartbeat" | "log" | "progress" | "checkpoint" | "complete" | "fail" | "give-up" | "snooze";

export interface Setup {
  endpoint: Endpoint;
  name: string;
  /** For each queue, its concurrency plus its prefetch. */
  slots: Map<string, number>;
}

export type ToSidecar =
  /** A report, with its fields as a JSON object. */
  | [number: number, kind: ReportKind, fields: string]
  /** It is to stop claiming. */
  | "stop"
  /** The process is exiting, and waits for this shared flag to say that the reports have been sent. */
  | Int32Array;

export type FromSidecar =
  /** `jobs` is the claim's reply, as text. */
  | { type: "claimed"; queue: string; firstNumber: number; jobs: string }
  /** The attempt no longer holds its job. */
  | { type: "over"; number: number; reason: string }
  | { type: "notice"; level: "info" | "warn"; text: string }
  /** The server refuses the worker's claims, and would again. */
  | { type: "refused"; status: number; detail: string };
