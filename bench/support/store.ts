import { Child } from "./child.ts";
import { newFolder } from "./leftovers.ts";
import { type Service, startRethinkDb } from "./servers.ts";
import { HOST } from "./workload.ts";

export type StoreKind = "SQLite" | "RethinkDB";

/** Without the user's own store, dispatch or configuration. */
const ENVIRONMENT: NodeJS.ProcessEnv = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !name.startsWith("JOBDECK_")),
);

/** A new, empty store, and the way to run the binary on it. */
export class Store implements AsyncDisposable {
  readonly folder = newFolder();

  private constructor(private readonly rethinkdb?: Service) {}

  static async create(kind: StoreKind): Promise<Store> {
    return new Store(kind === "RethinkDB" ? await startRethinkDb() : undefined);
  }

  start(...args: string[]): Child {
    const binary = process.env.JOBDECK_BINARY;
    if (!binary) throw new Error("JOBDECK_BINARY is not set; run scripts/bench");
    const url = this.rethinkdb ? `rethinkdb://${HOST}:${this.rethinkdb.port}/bench` : "sqlite://bench.db";
    return new Child(binary, ["--store", url, ...args], { cwd: this.folder.path, env: ENVIRONMENT });
  }

  async run(...args: string[]): Promise<void> {
    await using command = this.start(...args);
    await command.succeeded();
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.rethinkdb?.[Symbol.asyncDispose]();
    this.folder[Symbol.dispose]();
  }
}
