import { readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { Child } from "./child.ts";
import { newFolder } from "./leftovers.ts";
import { type Service, startRethinkDb } from "./servers.ts";
import { HOST } from "./workload.ts";

export type StoreKind = "SQLite" | "RethinkDB";

const FILE = "bench.db";

/** Without the user's own store, dispatch or configuration. */
const ENVIRONMENT: NodeJS.ProcessEnv = Object.fromEntries(
  Object.entries(process.env).filter(([name]) => !name.startsWith("JOBDECK_")),
);

/** A new, empty store, and the way to run the binary on it. */
export class Store implements AsyncDisposable {
  readonly folder = newFolder();

  private constructor(
    readonly kind: StoreKind,
    readonly binary: string,
    readonly rethinkdb?: Service,
  ) {}

  static async create(
    kind: StoreKind,
    binary: string | undefined = process.env.JOBDECK_BINARY,
  ): Promise<Store> {
    if (!binary) throw new Error("JOBDECK_BINARY is not set; run scripts/bench");
    return new Store(kind, binary, kind === "RethinkDB" ? await startRethinkDb() : undefined);
  }

  start(...args: string[]): Child {
    const url = this.rethinkdb ? `rethinkdb://${HOST}:${this.rethinkdb.port}/bench` : `sqlite://${FILE}`;
    return new Child(this.binary, ["--store", url, ...args], { cwd: this.folder.path, env: ENVIRONMENT });
  }

  /** SQLite's file, and those beside it such as its WAL. */
  files(): string[] {
    const names = readdirSync(this.folder.path).filter((name) => name.includes(FILE));
    return names.map((name) => join(this.folder.path, name));
  }

  bytes(): number {
    return this.files().reduce(
      (sum, file) => sum + (statSync(file, { throwIfNoEntry: false })?.size ?? 0),
      0,
    );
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
