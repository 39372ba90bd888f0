import {
  type ChildProcessWithoutNullStreams,
  type SpawnOptionsWithoutStdio,
  spawn,
} from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { atExit } from "./leftovers.ts";

/** It only turns a hang into a failure. */
export const PATIENCE_MS = 180_000;

/** A program that the harness starts. Leaving its scope ends it, with `killSignal` or else SIGKILL. */
export class Child implements AsyncDisposable {
  readonly process: ChildProcessWithoutNullStreams;
  private readonly closed: Promise<void>;
  private readonly kill: () => void;
  private output = "";

  constructor(command: string, args: string[], options: SpawnOptionsWithoutStdio = {}) {
    this.process = spawn(command, args, options);
    this.kill = atExit(() => this.process.kill(options.killSignal ?? "SIGKILL"));
    const note = (text: Buffer | Error): void => {
      this.output += text;
    };
    this.process.on("error", note);
    this.process.stdout.on("data", note);
    this.process.stderr.on("data", note);
    this.closed = new Promise((resolve) => this.process.on("close", () => resolve()));
  }

  private failure(what: string): Error {
    return new Error(`${this.process.spawnargs.join(" ")} ${what}:\n${this.output.slice(-4000)}`);
  }

  /** Gives the first group, or else the match. */
  async printed(pattern: RegExp, patienceMs: number = PATIENCE_MS): Promise<string> {
    const deadline = performance.now() + patienceMs;
    for (let isClosed = false; ; ) {
      const match = pattern.exec(this.output);
      if (match) return match[1] ?? match[0];
      if (isClosed || performance.now() > deadline) throw this.failure(`did not print ${pattern}`);
      isClosed = await Promise.race([sleep(50, false), this.closed.then(() => true)]);
    }
  }

  hasEnded(): boolean {
    return this.process.exitCode !== null || this.process.signalCode !== null;
  }

  /** Asks until the answer is yes. `what` completes "did not" in the error. */
  async until(what: string, isSo: () => Promise<boolean>, patienceMs: number = PATIENCE_MS): Promise<void> {
    const deadline = performance.now() + patienceMs;
    while (!(await isSo())) {
      if (this.hasEnded() || performance.now() > deadline) throw this.failure(`did not ${what}`);
      await sleep(50);
    }
  }

  async json<T>(patienceMs: number = PATIENCE_MS): Promise<T> {
    return JSON.parse(await this.printed(/^\{.*\}$/m, patienceMs));
  }

  async succeeded(): Promise<void> {
    await this.closed;
    if (this.process.exitCode !== 0) throw this.failure("failed");
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.kill();
    await this.closed;
  }
}
