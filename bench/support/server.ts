import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { type Child, PATIENCE_MS } from "./child.ts";
import { freePort } from "./servers.ts";
import type { Store } from "./store.ts";
import { megabytes, type Usage, usageOf } from "./usage.ts";
import { HOST, QUEUE, tables } from "./workload.ts";

/** The queue's page, and its path below the API. */
export const QUEUE_PATH = `/queues/${QUEUE}`;
export const API = `/api/v1${QUEUE_PATH}`;

export interface Job {
  id: string;
  dateCreated: string;
  dateFinished: string;
}

export interface Page {
  jobs: Job[];
  next: string | null;
}

/** `jobdeck serve`. */
export class Server implements AsyncDisposable {
  private constructor(
    private readonly store: Store,
    readonly child: Child,
    readonly origin: string,
  ) {}

  /** Does not wait for it to listen. `config` is the text of its configuration. */
  static async launch(store: Store, config: string): Promise<Server> {
    writeFileSync(join(store.folder.path, "serve.toml"), config);
    const address = `${HOST}:${await freePort()}`;
    return new Server(
      store,
      store.start("serve", "--listen", address, "--config", "serve.toml"),
      `http://${address}`,
    );
  }

  /** `settings` are the queue's. Without a handler there, the server runs no jobs. */
  static async start(store: Store, settings: string = ""): Promise<Server> {
    const server = await Server.launch(store, tables("queues", [QUEUE], settings));
    try {
      await server.answers("/readyz");
      return server;
    } catch (error) {
      await server[Symbol.asyncDispose]();
      throw error;
    }
  }

  /** With a body, it is a POST. */
  async text(path: string, body?: object): Promise<string> {
    const request = { method: body ? "POST" : "GET", body: JSON.stringify(body) };
    const reply = await fetch(this.origin + path, { ...request, signal: AbortSignal.timeout(120_000) });
    const text = await reply.text();
    if (!reply.ok) throw new Error(`${path} gave ${reply.status}: ${text.slice(0, 500)}`);
    return text;
  }

  async json<T>(path: string, body?: object): Promise<T> {
    return JSON.parse(await this.text(path, body));
  }

  async counts(): Promise<Record<string, number>> {
    return (await this.json<{ counts: Record<string, number> }>(API)).counts;
  }

  async add(payloads: object[]): Promise<void> {
    await this.text(
      `${API}/jobs`,
      payloads.map((payload) => ({ payload })),
    );
  }

  /** Waits until the path gives 200. */
  answers(path: string, patienceMs: number = PATIENCE_MS): Promise<void> {
    const isAnswered = (): Promise<boolean> =>
      this.text(path).then(
        () => true,
        () => false,
      );
    return this.child.until(`answer ${path}`, isAnswered, patienceMs);
  }

  /** Checks a count, which on RethinkDB follows the writes a little later. */
  hasCounted(status: string, jobs: number): Promise<void> {
    return this.child.until(
      `count ${jobs} as ${status}`,
      async () => (await this.counts())[status] === jobs,
      30_000,
    );
  }

  megabytes(when: "now" | "peak"): number {
    return megabytes(this.child, when);
  }

  /** What it and its database use while `work` runs. */
  usage(work: () => Promise<unknown>): Promise<Usage> {
    return usageOf(this.child, this.store.rethinkdb?.child, work);
  }

  /** Stops it as a service manager would. */
  async stop(): Promise<void> {
    this.child.process.kill("SIGTERM");
    await this.child.succeeded();
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.child[Symbol.asyncDispose]();
  }
}
