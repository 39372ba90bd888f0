// One run of a handler, from the claimed job to the report that ends it.

import { inspect } from "node:util";
import type { ActiveJob, Handler } from "./active-job.ts";
import { Cancelled, GiveUp, RetryAfter, Snooze } from "./errors.ts";
import { currentJob } from "./job-log.ts";
import { stringify } from "./json.ts";
import type { ReportKind } from "./sidecar/messages.ts";
import type { Input, JobSettings, Level } from "./types.ts";
import { newJob } from "./wire.ts";

const CHECKPOINT_BYTES = 64 * 1024;
/** A little more than the server keeps, so that it still marks the cut. */
const LOG_MESSAGE_CHARACTERS = 17 * 1024;
const ERROR_CHARACTERS = 16_000;
/** The server hangs up on a larger request, which would look like an outage. */
const REQUEST_BYTES = 32_000_000;

/** A report's kind, and its fields as a JSON object. */
export type Report = [kind: ReportKind, fields: string];

export const PASS_BACK: Report = ["snooze", '{"delay":0}'];

/** An attempt's tie to its worker. */
export interface Owner {
  report(...report: Report): void;
  /** Takes in any cancel that has come, without waiting for the event loop. */
  poll(): void;
}

/** The server refuses half of a surrogate pair, which a cut can leave. */
function cut(text: string, characters: number): string {
  return Buffer.from(text.slice(0, characters)).toString();
}

function failure(thrown: unknown): Report {
  if (thrown instanceof Snooze) return ["snooze", stringify({ delay: thrown.delay })];
  const isChosen = thrown instanceof GiveUp || thrown instanceof RetryAfter;
  const stack = inspect(thrown);
  const message = isChosen ? thrown.message : thrown instanceof Error ? String(thrown) : stack;
  const fields = {
    error: cut(typeof thrown === "string" ? thrown : message, ERROR_CHARACTERS),
    stack: cut(stack, ERROR_CHARACTERS),
    retryAfter: thrown instanceof RetryAfter ? thrown.delay : undefined,
  };
  return [thrown instanceof GiveUp ? "give-up" : "fail", stringify(fields)];
}

export class Attempt {
  readonly added: string[] = [];
  #stopReason?: Cancelled;
  /** Few handlers ask for the signal, and making one is slow. */
  #controller?: AbortController;

  constructor(
    readonly claimed: object,
    readonly owner: Owner,
  ) {}

  get stopReason(): Cancelled | undefined {
    this.owner.poll();
    return this.#stopReason;
  }

  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.#stopReason) this.#controller.abort(this.#stopReason);
    return this.#controller.signal;
  }

  cancel(reason: string): void {
    this.#stopReason ??= new Cancelled(reason);
    this.#controller?.abort(this.#stopReason);
  }

  /** A handler that was told to stop may have left its work undone, so its outcome does not count. */
  async run(handler: Handler<never>): Promise<Report> {
    if (this.#stopReason) return PASS_BACK;
    const job = new HeldJob(this.claimed, this) as unknown as ActiveJob<never>;
    let outcome: Report;
    try {
      outcome = this.#completion(await currentJob.run(job, handler, job));
    } catch (thrown) {
      outcome = failure(thrown);
    }
    return this.#stopReason ? PASS_BACK : outcome;
  }

  #completion(result: unknown): Report {
    const json = stringify(result) ?? "null";
    const fields = this.added.length > 0 ? `{"result":${json},"add":[${this.added}]}` : `{"result":${json}}`;
    const size = Buffer.byteLength(fields);
    if (size <= REQUEST_BYTES) return ["complete", fields];
    throw new RangeError(`the result and the added jobs have ${size} bytes, which is too many to send`);
  }
}

type Fields = Record<string, unknown>;

/** The claimed job's fields, with the methods of an `ActiveJob`. */
class HeldJob {
  readonly #attempt: Attempt;
  readonly dateCreated: Date;
  readonly inputs: Record<string, Input>;

  constructor(
    claimed: { progress?: number; dateCreated?: string; inputs?: Record<string, Input> },
    attempt: Attempt,
  ) {
    // The stored progress would hide the method of that name.
    for (const key in claimed) if (key !== "progress") (this as Fields)[key] = (claimed as Fields)[key];
    this.#attempt = attempt;
    this.dateCreated = new Date(claimed.dateCreated ?? Date.now());
    this.inputs = claimed.inputs ?? {};
  }

  get signal(): AbortSignal {
    return this.#attempt.signal;
  }

  get cancelled(): boolean {
    return this.#attempt.stopReason !== undefined;
  }

  throwIfCancelled(): void {
    const reason = this.#attempt.stopReason;
    if (reason) throw reason;
  }

  progress(percent: number): void {
    this.throwIfCancelled();
    if (!(percent >= 0 && percent <= 100))
      throw new RangeError(`progress must be from 0 to 100, not ${percent}`);
    this.#attempt.owner.report("progress", stringify({ progress: percent }));
  }

  log(message: string, { level, data }: { level?: Level; data?: unknown } = {}): void {
    const fields = { message: cut(String(message), LOG_MESSAGE_CHARACTERS), type: level, data };
    this.#attempt.owner.report("log", stringify(fields));
  }

  saveCheckpoint(checkpoint: unknown): void {
    const json = stringify(checkpoint) ?? "null";
    const size = Buffer.byteLength(json);
    if (size > CHECKPOINT_BYTES) {
      throw new RangeError(`a checkpoint may have ${CHECKPOINT_BYTES} bytes as JSON, but this has ${size}`);
    }
    this.#attempt.owner.report("checkpoint", `{"checkpoint":${json}}`);
  }

  add(queue: string, payload?: unknown, settings: JobSettings = {}): void {
    this.#attempt.added.push(stringify(newJob({ ...settings, queue, payload })));
  }
}
