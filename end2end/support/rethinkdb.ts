import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import connect from "rethinkdbdash";
import { Program } from "./process.ts";

type Driver = ReturnType<typeof connect>;

export const hasRethinkDb: boolean = !spawnSync("rethinkdb", ["--version"]).error;

/** A RethinkDB server from PATH, on loopback. */
export class RethinkDb {
  port = 0;
  private readonly folder = mkdtempSync(join(tmpdir(), "jobdeck-rethinkdb-"));
  private program?: Program;

  async start(): Promise<void> {
    const ports = ["--bind", "127.0.0.1", "--driver-port", `${this.port}`, "--cluster-port", "0"];
    const quiet = ["--no-http-admin", "--no-update-check", "--cache-size", "256"];
    this.program = new Program("rethinkdb", ["--directory", join(this.folder, "data"), ...ports, ...quiet]);
    this.port = Number(await this.program.printed(/client driver connections on port (\d+).*Server ready/s));
  }

  /** Runs a query behind Jobdeck's back, with the driver that rethinkdb-job-queue uses. */
  async run(query: (r: Driver) => Driver): Promise<void> {
    const r = connect({ host: "127.0.0.1", port: this.port, silent: true, buffer: 1, max: 1 });
    await query(r).run();
    await r.getPoolMaster().drain();
  }

  /** Tables cost the server memory and time even when they are idle. */
  async drop(database: string): Promise<void> {
    await this.run((r) => r.dbDrop(database));
  }

  async stop(): Promise<void> {
    await this.program?.stop("SIGKILL");
  }

  async remove(): Promise<void> {
    await this.stop();
    rmSync(this.folder, { recursive: true, force: true });
  }
}
