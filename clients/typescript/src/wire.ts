// Converts between the API's JSON and what callers give and get.

import type { JobSettings, Workflow, WorkflowJob } from "./types.ts";

const DATES = ["dateCreated", "dateEnable", "dateStarted", "dateFinished", "date"];

/** A whole job can stand in `after`, but the API takes only its queue and id. */
export function newJob<Fields extends JobSettings & { payload?: unknown }>(fields: Fields): Fields {
  for (const [name, value] of Object.entries(object("a job", fields))) {
    // JSON would make it null, and a job whose delay is null is due at once.
    const isInvalid = (typeof value === "number" || value instanceof Date) && !Number.isFinite(Number(value));
    if (isInvalid) throw new RangeError(`${name} cannot be ${value}`);
  }
  const job = { ...fields, payload: fields.payload ?? null };
  if (!Array.isArray(job.after)) return job;
  return { ...job, after: job.after.map((one) => (one?.id ? { queue: one.queue, id: one.id } : one)) };
}

/** Turns the dates of a job, a log entry or a workflow into Dates, in place. */
export function record<T>(json: unknown): T {
  const fields = json as Record<string, unknown>;
  for (const key of DATES) {
    const text = fields[key];
    if (typeof text === "string") fields[key] = new Date(text);
  }
  if (Array.isArray(fields.log)) fields.log.forEach(record);
  return json as T;
}

export function workflow(json: unknown): Workflow {
  const { jobs, next: _, ...summary } = json as { jobs: WorkflowJob[]; next: unknown };
  return record({ ...summary, jobs: Object.fromEntries(jobs.map((job) => [job.key, job])) });
}

/** Checks a length of time that the client itself waits, and so the server never sees. */
export function milliseconds(name: string, length: number): number {
  if (typeof length === "number" && length >= 0) return length;
  throw new RangeError(`${name} must be a number of milliseconds, from 0 up, not ${length}`);
}

/** Catches a bare value in the place of an object, which plain JavaScript would take for an empty one. */
export function object<T extends object>(name: string, value: T): T {
  if (typeof value === "object" && value !== null) return value;
  throw new TypeError(`${name} must be an object, not a ${value === null ? "null" : typeof value}`);
}
