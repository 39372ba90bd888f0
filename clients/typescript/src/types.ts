// The API's requests and replies.

/** Milliseconds, or text such as `"90s"` or `"2h 30m"`. */
export type Duration = number | string;
export type Status = "waiting" | "blocked" | "active" | "failed" | "terminated" | "completed" | "cancelled";
export type Priority = "highest" | "high" | "medium" | "normal" | "low" | "lowest";
export type Backoff = "linear" | "exponential";
export type RunIf = "completed" | "finished";
export type Level = "information" | "warning" | "error";
export type WorkflowState = "running" | "completed" | "failed" | "cancelled";
export type Counts = Record<Status | "ready" | "scheduled" | "total", number>;

/** A job in any queue. */
export interface JobRef {
  queue: string;
  id: string;
}

/** What any job may have, also one in a workflow or one that a handler adds. */
export interface JobSettings {
  name?: string;
  group?: string;
  tags?: readonly string[];
  priority?: Priority;
  delay?: Duration;
  dateEnable?: Date | string;
  timeout?: Duration;
  retryMax?: number;
  retryDelay?: Duration;
  backoff?: Backoff;
  after?: readonly (JobRef | string)[];
  runIf?: RunIf;
}

/** What a job that is added on its own may have. */
export interface JobOptions extends JobSettings {
  id?: string;
  idempotencyKey?: string;
  uniqueKey?: string;
  onDuplicate?: "keep" | "replace";
  maxDelay?: Duration;
  repeat?: boolean | number;
  repeatDelay?: Duration;
}

export interface NewJob<Payload = unknown> extends JobOptions {
  payload: Payload;
}

/** A job of a new workflow. Its `after` names others by their keys. */
export interface WorkflowStep extends JobSettings {
  queue: string;
  payload?: unknown;
}

export interface WorkflowOptions {
  name?: string;
  id?: string;
  idempotencyKey?: string;
}

/** How a job that was waited for ended. */
export interface Input {
  status: Status;
  result: unknown;
}

export interface LogEntry {
  date: Date;
  type: Level;
  message?: string;
  status?: Status;
  data?: unknown;
  errorMessage?: string;
  errorStack?: string;
  by?: string;
  reason?: string;
}

/** What a handler and a reader both see of a job. Its durations are in milliseconds. */
export interface JobInfo extends JobRef {
  name: string;
  group?: string;
  tags?: string[];
  uniqueKey?: string;
  idempotencyKey?: string;
  workflow?: { id: string; name: string; key: string };
  priority: Priority;
  timeout: number;
  retryMax: number;
  retryCount: number;
  processCount: number;
  dateCreated: Date;
  error: string | null;
}

export interface JobState extends JobInfo {
  status: Status;
  progress: number;
  dateEnable: Date;
  dateStarted: Date | null;
  dateFinished: Date | null;
  retryDelay: number;
  backoff: Backoff;
  repeat: boolean | number;
  repeatDelay: number;
  passBacks: number;
  worker: string | null;
  after?: JobRef[];
  runIf?: RunIf;
  added?: JobRef[];
  addedBy?: JobRef;
  cancelledBy?: JobRef;
}

/** A row of a list. `preview` is the start of the payload's JSON. */
export interface JobSummary extends JobState {
  preview: string;
}

export interface Job<Payload = unknown, Result = unknown> extends JobState {
  payload: Payload;
  result: Result | null;
  checkpoint?: unknown;
  log: LogEntry[];
}

export interface WorkflowJob extends JobRef {
  key: string;
  status: Status;
  after: string[];
}

export interface WorkflowSummary {
  id: string;
  name: string;
  state: WorkflowState;
  counts: Counts;
  queues: string[];
  dateCreated: Date;
}

export interface Workflow extends WorkflowSummary {
  /** Its first 500 jobs by their keys. `Client.workflowJobs` lists them all. */
  jobs: Record<string, WorkflowJob>;
}

export interface Queue {
  name: string;
  paused: boolean;
  counts: Counts;
}
