import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { Program } from "./process.ts";

const BINARY = process.env.JOBDECK_BINARY ?? resolve(import.meta.dirname, "../../target/debug/jobdeck");

/** `work` runs handler.mjs. Nothing runs `idle`. */
const CONFIG = `
shutdown_grace = 0
[queues.work]
concurrency = 4
command = ${JSON.stringify([process.execPath, resolve(import.meta.dirname, "handler.mjs")])}
[queues.idle]
`;

/** Every user's. */
export const PASSWORD = "correct horse";

export interface Job {
  id: string;
  /** Its page. */
  url: string;
  /** Its path below /api/v1. */
  path: string;
}

/** The real binary, in a folder of its own. */
export class Server {
  /** With the base path, if it has one. */
  origin = "";
  readonly folder = mkdtempSync(join(tmpdir(), "jobdeck-end2end-"));
  private readonly store: string;
  private program?: Program;
  private flags: string[] = [];
  private token?: string;

  constructor(store: string) {
    this.store = store;
    writeFileSync(join(this.folder, "jobdeck.toml"), CONFIG);
  }

  async start(listen: string = new URL(this.origin).host): Promise<void> {
    const args = ["serve", "--listen", listen, "--store", this.store, "--config", "jobdeck.toml"];
    this.program = new Program(BINARY, [...args, ...this.flags], { cwd: this.folder });
    this.origin = await this.program.printed(/Jobdeck is at (\S+)\n/);
  }

  /** Restarts with these lines added to the configuration, these flags to the command, and these top-level keys. */
  async reconfigure(lines: string, flags: string[] = [], topLevel = ""): Promise<void> {
    await this.stop();
    this.flags = flags;
    writeFileSync(join(this.folder, "jobdeck.toml"), `${topLevel}${CONFIG}${lines}\n`);
    await this.start();
  }

  async stop(signal: NodeJS.Signals = "SIGTERM"): Promise<void> {
    await this.program?.stop(signal);
  }

  /** While it is frozen its connections stay open, and nothing is answered. */
  setFrozen(isFrozen: boolean): void {
    this.program?.signal(isFrozen ? "SIGSTOP" : "SIGCONT");
  }

  async remove(): Promise<void> {
    await this.program?.stop("SIGKILL");
    rmSync(this.folder, { recursive: true, force: true });
  }

  /** Runs a command on the server's store, and gives what it prints. */
  command(args: string[], input = ""): string {
    const options = { cwd: this.folder, input, encoding: "utf8", stdio: "pipe" } as const;
    return execFileSync(BINARY, [...args, "--store", this.store], options).trim();
  }

  /** From then on everyone must sign in, so `api` starts to send a token, named "tests". */
  addUser(name: string, role: "viewer" | "operator" | "admin"): void {
    this.command(["user", "add", name, "--role", role], `${PASSWORD}\n`);
    this.token ??= this.command(["token", "add", "tests", "--role", "admin"]);
  }

  /** Lets handlers past the `wait` step with this name. */
  release(gate: string): void {
    writeFileSync(join(this.folder, gate), "");
  }

  /** Gives the reply as text, since parsing it would round large numbers. */
  async api(method: string, path: string, body?: unknown): Promise<string> {
    const headers = this.token ? { authorization: `Bearer ${this.token}` } : undefined;
    const reply = await fetch(`${this.origin}/api/v1${path}`, {
      method,
      headers,
      body: JSON.stringify(body),
    });
    if (!reply.ok) throw new Error(await reply.text());
    return reply.text();
  }

  async counts(queue: string): Promise<Record<string, number>> {
    return JSON.parse(await this.api("GET", `/queues/${queue}`)).counts;
  }

  async add(queue: string, job: object = {}): Promise<Job> {
    const { id } = JSON.parse(await this.api("POST", `/queues/${queue}/jobs`, { payload: {}, ...job }));
    const path = `/queues/${queue}/jobs/${id}`;
    return { id, path, url: this.origin + path };
  }
}
