import { hostname } from "node:os";
import type { Handler } from "./active-job.ts";
import { Client, endpoints } from "./client.ts";
import { type Endpoint, path } from "./http.ts";
import { capturing } from "./job-log.ts";
import { type Lane, Supervisor } from "./supervisor.ts";
import { milliseconds } from "./wire.ts";

/** A worker holds at most twice its slots, and one request takes 10,000 heartbeats. */
const MOST_AT_ONCE = 5000;
const SIGNALS = ["SIGTERM", "SIGINT"] as const;
/** A wrapper such as npm passes on a signal that the process may also have got itself. */
const SAME_SIGNAL_MS = 1000;

export interface WorkerOptions {
  /** Shown in the dashboard. The default is the host's name. */
  name?: string;
  /** At a stop, running jobs get this many milliseconds to finish. The default is 60,000. */
  grace?: number;
}

/** Claims jobs and runs their handlers. */
export class Worker {
  readonly #endpoint: Endpoint;
  readonly #name: string;
  readonly #grace: number;
  readonly #handlers = new Map<string, Lane>();
  readonly #slots = new Map<string, number>();
  #supervisor?: Supervisor;

  constructor(client: Client = new Client(), { name = hostname(), grace = 60_000 }: WorkerOptions = {}) {
    const endpoint = endpoints.get(client);
    if (!endpoint) throw new TypeError("a Worker's first argument must be a Client");
    this.#endpoint = endpoint;
    this.#name = name;
    this.#grace = milliseconds("grace", grace);
  }

  /**
   * Makes `handler` the queue's. It runs up to `concurrency` jobs at once, by default 1.
   * It claims `prefetch` more ahead, which speeds up jobs that take only a moment.
   */
  handler<Payload = unknown>(
    queue: string,
    handler: Handler<Payload>,
    { concurrency = 1, prefetch = 0 }: { concurrency?: number; prefetch?: number } = {},
  ): this {
    path(queue);
    if (typeof handler !== "function")
      throw new TypeError("give the queue, the handler, and then any options");
    if (!(Number.isInteger(concurrency) && concurrency >= 1 && concurrency <= MOST_AT_ONCE)) {
      throw new RangeError(`concurrency must be from 1 to ${MOST_AT_ONCE}, not ${concurrency}`);
    }
    if (!(Number.isInteger(prefetch) && prefetch >= 0 && concurrency + prefetch <= MOST_AT_ONCE)) {
      throw new RangeError(`prefetch must be from 0 to ${MOST_AT_ONCE - concurrency}, not ${prefetch}`);
    }
    if (this.#supervisor) throw new Error("declare handlers before the worker runs");
    if (this.#handlers.has(queue)) throw new Error(`the queue "${queue}" already has a handler`);
    this.#handlers.set(queue, { handler, concurrency });
    this.#slots.set(queue, concurrency + prefetch);
    return this;
  }

  /**
   * Works until TERM, Ctrl-C or `stop`, and then drains. It throws `ApiError` if claims are refused.
   * With `signals: false`, the program itself calls `stop`.
   */
  async run({ signals = true }: { signals?: boolean } = {}): Promise<void> {
    if (this.#supervisor) throw new Error("the worker is already running");
    if (this.#handlers.size === 0) throw new Error("declare a handler");
    const setup = { endpoint: this.#endpoint, name: this.#name, slots: this.#slots };
    const supervisor = new Supervisor(setup, this.#handlers, this.#grace);
    let heededAt = -Infinity;
    const stop = (): void => {
      if (performance.now() - heededAt <= SAME_SIGNAL_MS) return;
      heededAt = performance.now();
      supervisor.stop();
    };
    this.#supervisor = supervisor;
    for (const signal of signals ? SIGNALS : []) process.on(signal, stop);
    try {
      await capturing(() => supervisor.run());
    } finally {
      for (const signal of SIGNALS) process.off(signal, stop);
      this.#supervisor = undefined;
    }
  }

  /** Starts a drain, which `run` waits for. A second call stops the handlers and passes their jobs back. */
  stop(): void {
    this.#supervisor?.stop();
  }
}
