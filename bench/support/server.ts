import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Child } from "./child.ts";
import type { Store } from "./store.ts";
import { HOST, QUEUE } from "./workload.ts";

/** The queue's page, and its path below the API. */
export const QUEUE_PATH = `/queues/${QUEUE}`;
export const API = `/api/v1${QUEUE_PATH}`;
/** Linux reports CPU time in these, whatever the kernel's own tick. */
const MS_PER_TICK = 10;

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
    private readonly child: Child,
    readonly origin: string,
  ) {}

  /** `settings` are the queue's. Without a handler there, the server runs no jobs. */
  static async start(store: Store, settings: string = ""): Promise<Server> {
    writeFileSync(join(store.folder.path, "serve.toml"), `[queues.${QUEUE}]\n${settings}\n`);
    const child = store.start("serve", "--listen", `${HOST}:0`, "--config", "serve.toml");
    try {
      return new Server(child, await child.printed(/Jobdeck is at (\S+)\n/));
    } catch (error) {
      await child[Symbol.asyncDispose]();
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

  private proc(file: string): string {
    return readFileSync(`/proc/${this.child.process.pid}/${file}`, "utf8");
  }

  /** Resident memory: now, or the most since it started. */
  megabytes(when: "now" | "peak"): number {
    const line = when === "now" ? /VmRSS:\s*(\d+)/ : /VmHWM:\s*(\d+)/;
    return (Number(line.exec(this.proc("status"))?.[1]) * 1024) / 1e6;
  }

  cpuMs(): number {
    const [user, system] = this.proc("stat")
      .replace(/^.*\) /, "")
      .split(" ")
      .slice(11, 13);
    return (Number(user) + Number(system)) * MS_PER_TICK;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.child[Symbol.asyncDispose]();
  }
}
