// The reports that wait to be sent, and how they are put into batches.

import type { ReportKind } from "./messages.ts";

/** The server makes bodies over 256 KiB take turns, and proxies may refuse them. */
const BATCH_CHARACTERS = 250_000;
const BATCH_REPORTS = 1000;
/** The server needs a write for each line of a job that has data, and the rest of the batch waits for them. */
const LINES_PER_BATCH = 200;
/** As many as a job's log keeps by default. */
const UNSENT_LINES = 1000;

export interface Report {
  attempt: Held;
  kind: ReportKind;
  json: string;
}

export function isOutcome(kind: ReportKind): boolean {
  return kind !== "log" && kind !== "progress" && kind !== "checkpoint" && kind !== "heartbeat";
}

/** An attempt, from its claim until its handler has ended and the server has its outcome. */
export class Held {
  isRunning = true;
  isOver = false;
  wasRefused = false;
  beatsSinceOver = 0;
  readonly #lines: string[] = [];
  #droppedLines = 0;
  /** Only the latest progress and the latest checkpoint matter. */
  readonly #latest = new Map<ReportKind, string>();

  constructor(
    readonly number: number,
    readonly id: string,
    private readonly token: string,
  ) {}

  report(kind: ReportKind, fields: string = "{}"): Report {
    const head = `{"id":"${this.id}","attempt":${JSON.stringify(this.token)},"report":"${kind}"`;
    return { attempt: this, kind, json: fields === "{}" ? `${head}}` : `${head},${fields.slice(1)}` };
  }

  put(kind: ReportKind, fields: string): void {
    if (kind !== "log") this.#latest.set(kind, fields);
    else if (this.#lines.push(fields) > UNSENT_LINES) {
      this.#lines.shift();
      this.#droppedLines++;
    }
  }

  hasUnsent(): boolean {
    return !this.isOver && this.#lines.length + this.#latest.size > 0;
  }

  /** Yields reports in the order of sending. Each leaves the outbox when the next one is asked for. */
  *unsent(): Generator<Report> {
    if (this.isOver) return;
    if (this.#droppedLines > 0) {
      const message = `${this.#droppedLines} lines were dropped, as they came faster than they could be sent`;
      yield this.report("log", JSON.stringify({ message, type: "warning" }));
      this.#droppedLines = 0;
    }
    for (let left = Math.min(this.#lines.length, LINES_PER_BATCH); left > 0; left--) {
      yield this.report("log", this.#lines[0]);
      this.#lines.shift();
    }
    for (const [kind, fields] of this.#latest) {
      if (isOutcome(kind) && this.#lines.length > 0) continue;
      yield this.report(kind, fields);
      this.#latest.delete(kind);
    }
  }
}

export class Outbox {
  readonly #waiting = new Set<Held>();

  get isEmpty(): boolean {
    return this.#waiting.size === 0;
  }

  put(attempt: Held, kind: ReportKind, fields: string): void {
    attempt.put(kind, fields);
    this.#waiting.add(attempt);
  }

  /** Attempts take turns. A report that is too large for a batch goes alone. */
  takeBatch(): Report[] {
    const batch: Report[] = [];
    let size = 0;
    for (const attempt of [...this.#waiting]) {
      for (const report of attempt.unsent()) {
        size += report.json.length;
        if (batch.length > 0 && (size > BATCH_CHARACTERS || batch.length === BATCH_REPORTS)) {
          if (batch.at(-1)?.attempt === attempt) this.#endTurn(attempt);
          return batch;
        }
        batch.push(report);
      }
      this.#endTurn(attempt);
    }
    return batch;
  }

  #endTurn(attempt: Held): void {
    this.#waiting.delete(attempt);
    if (attempt.hasUnsent()) this.#waiting.add(attempt);
  }
}
