// One queue's claims, reports and heartbeats. Each has a loop, so that none waits for another's reply.

import { randomBytes } from "node:crypto";
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { ApiError, ForeignReply, Unreachable } from "../errors.ts";
import { exchange, isTransient, isTransientStatus, mayHaveArrived, path, pauseAfter } from "../http.ts";
import { Condition } from "./condition.ts";
import type { FromSidecar, ReportKind, Setup } from "./messages.ts";
import { Held, isOutcome, Outbox, type Report } from "./outbox.ts";

/** A stop lets the last claim end, since cutting it off could lose jobs on their way. So the wait is short. */
const CLAIM_WAIT = "2s";
const MOST_PER_CLAIM = 1000;
const TOO_LARGE = 413;
/** How long a request waits for running handlers to end, so that they can share it. */
const LINGER_MS = 5;
/** The server may allow far longer than a timer can be set for. */
const LONGEST_BEAT_MS = 3_600_000;

interface Answer {
  status: number;
  detail?: string;
}

let nextNumber = 0;

/** A worker outlasts any failure of the server. Only a refusal of the request itself is final. */
function isFinal(error: unknown): error is ApiError {
  return error instanceof ApiError && error.status < 500 && !isTransient(error);
}

export class QueueLink {
  readonly #changed = new Condition();
  readonly #held = new Map<number, Held>();
  readonly #outbox = new Outbox();
  #running = 0;
  #isStopping = false;
  #isCutOff = false;
  #wasAnswered = false;
  #isSending = false;
  #beatMs = 0;

  constructor(
    private readonly setup: Setup,
    private readonly queue: string,
    private readonly slots: number,
    private readonly tell: (message: FromSidecar) => void,
  ) {}

  /** Resolves once it has drained. */
  async run(): Promise<void> {
    const drained = this.#keepClaiming().then(() => this.#changed.until(() => this.#held.size === 0));
    await Promise.race([drained, this.#keepReporting(), this.#keepBeating()]);
  }

  /** It ignores the reports of other queues' attempts. */
  report(number: number, kind: ReportKind, fields: string): void {
    const attempt = this.#held.get(number);
    if (!attempt?.isRunning) return;
    if (!attempt.isOver) this.#outbox.put(attempt, kind, fields);
    if (isOutcome(kind)) {
      attempt.isRunning = false;
      this.#running--;
      if (attempt.isOver) this.#held.delete(number);
    }
    this.#changed.notify();
  }

  stopClaiming(): void {
    this.#isStopping = true;
    this.#changed.notify();
  }

  untilSent(): Promise<void> {
    return this.#changed.until(() => this.#outbox.isEmpty && !this.#isSending);
  }

  async #keepClaiming(): Promise<void> {
    for (let worker = this.#newName(), failures = 0; ; ) {
      await this.#changed.until(() => this.#isStopping || this.#freeSlots() > 0);
      await this.#linger();
      if (this.#isStopping) return;
      try {
        this.#hold(
          await this.#post("claim", JSON.stringify({ worker, count: this.#freeSlots(), wait: CLAIM_WAIT })),
        );
        failures = 0;
      } catch (error) {
        if (isFinal(error)) return this.tell({ type: "refused", status: error.status, detail: error.detail });
        // The lost reply may have held jobs. The server takes them back once their worker's name falls silent,
        // which it never would if later claims used it.
        if (mayHaveArrived(error)) worker = this.#newName();
        await sleep(pauseAfter(++failures));
      }
    }
  }

  async #keepReporting(): Promise<void> {
    for (;;) {
      await this.#changed.until(() => !this.#outbox.isEmpty);
      await this.#linger();
      // A claim for the slots that these reports free goes out first, since the handlers are idle until its reply.
      await nextTurn();
      this.#isSending = true;
      let unsent = await this.#send(this.#outbox.takeBatch());
      for (let failures = 1; unsent.length > 0; failures++) {
        await sleep(pauseAfter(failures));
        unsent = await this.#send(unsent);
      }
      this.#isSending = false;
      this.#changed.notify();
    }
  }

  /** Every attempt gets a heartbeat, because the answer is how a cancel is noticed. */
  async #keepBeating(): Promise<void> {
    await this.#changed.until(() => this.#beatMs > 0);
    for (let pause = this.#beatMs; ; ) {
      await sleep(pause);
      const [began, period] = [performance.now(), this.#beatMs];
      this.#nameStuckHandlers();
      const beats = [...this.#held.values()]
        .filter((held) => !held.isOver)
        .map((held) => held.report("heartbeat"));
      const unsent = await this.#send(beats, Math.max(period, 2000));
      pause = unsent.length > 0 ? Math.min(period, 1000) : Math.max(0, began + period - performance.now());
    }
  }

  #nameStuckHandlers(): void {
    for (const held of this.#held.values()) {
      if (held.isOver && ++held.beatsSinceOver === 2) {
        this.#notice(
          "warn",
          `The handler of job ${held.id} was told to stop, but still runs and keeps its slot`,
        );
      }
    }
  }

  /** A restarted container has the same host name and process id, and must not pass for the dead one. */
  #newName(): string {
    return `${this.setup.name}-${process.pid}-${randomBytes(3).toString("hex")}`;
  }

  /** A slot is free once its handler ends, unless too many outcomes are still to be confirmed. */
  #freeSlots(): number {
    return Math.min(this.slots - this.#running, 2 * this.slots - this.#held.size, MOST_PER_CLAIM);
  }

  #linger(): Promise<void> {
    return this.#changed.until(() => this.#running === 0, LINGER_MS);
  }

  #hold(reply: string): void {
    // The worker gets the text first, so that both threads parse it at the same time.
    this.tell({ type: "claimed", queue: this.queue, firstNumber: nextNumber, jobs: reply });
    const jobs: { id: string; attempt: string; heartbeatLimit: number }[] = JSON.parse(reply);
    if (jobs.length === 0) return;
    for (const { id, attempt } of jobs) {
      this.#held.set(nextNumber, new Held(nextNumber, id, attempt));
      nextNumber++;
    }
    this.#running += jobs.length;
    this.#beatMs = Math.min(jobs[0].heartbeatLimit / 3, LONGEST_BEAT_MS);
    this.#changed.notify();
  }

  async #post(route: string, body: string, timeoutMs?: number): Promise<string> {
    try {
      const request = { method: "POST", path: path("queues", this.queue, route), body, timeoutMs };
      const reply = await exchange(this.setup.endpoint, { ...request, expectsNoRedirect: this.#wasAnswered });
      if (this.#isCutOff) this.#notice("info", "The server answers again");
      this.#isCutOff = false;
      this.#wasAnswered = true;
      return reply;
    } catch (thrown) {
      // The URL was right before, so this is a proxy whose server is away.
      const isAway = thrown instanceof ForeignReply && this.#wasAnswered && thrown.status !== TOO_LARGE;
      const error = isAway ? new Unreachable(thrown.message, true) : thrown;
      if (!isFinal(error) && !this.#isCutOff) {
        this.#isCutOff = true;
        this.#notice("warn", `${(error as Error).message}. Trying again`);
      }
      throw error;
    }
  }

  /** Gives the reports that must be sent again. */
  async #send(batch: Report[], timeoutMs?: number): Promise<Report[]> {
    if (batch.length === 0) return batch;
    let answers: Answer[];
    try {
      answers = JSON.parse(await this.#post("reports", `[${batch.map(({ json }) => json)}]`, timeoutMs));
    } catch (error) {
      if (!isFinal(error)) return batch;
      answers = batch.map(() => error);
    }
    const again: Report[] = [];
    for (const [index, report] of batch.entries()) {
      if (isTransientStatus(answers[index].status)) again.push(report);
      else this.#settle(report, answers[index]);
    }
    this.#changed.notify();
    return again;
  }

  #settle({ attempt, kind }: Report, { status, detail = "" }: Answer): void {
    // 409 is also the answer to an outcome that is sent again after its reply was lost.
    if (status === 409 || (status === 200 && isOutcome(kind))) {
      this.#release(attempt, detail);
    } else if (status !== 200) {
      const refusal = `The server refused the ${kind} report of job ${attempt.id}: ${detail}`;
      this.#notice("warn", refusal);
      if (!isOutcome(kind)) return;
      // Without a failure, the job would stay active until its timeout, with no word of why.
      if (attempt.wasRefused) this.#release(attempt, detail);
      else this.#outbox.put(attempt, kind === "give-up" ? kind : "fail", JSON.stringify({ error: refusal }));
      attempt.wasRefused = true;
    }
  }

  /** A handler that still runs keeps its slot, and is told to stop. */
  #release(attempt: Held, reason: string): void {
    if (!attempt.isRunning) this.#held.delete(attempt.number);
    else if (!attempt.isOver) this.tell({ type: "over", number: attempt.number, reason });
    attempt.isOver = true;
  }

  #notice(level: "info" | "warn", text: string): void {
    this.tell({ type: "notice", level, text: `${this.queue}: ${text}` });
  }
}
