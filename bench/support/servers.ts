// The peers' servers and RethinkDB: each new, on loopback, and with its default durability unless said.

import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { chownSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { Child } from "./child.ts";
import { newFolder } from "./leftovers.ts";
import { HOST } from "./workload.ts";

export interface Service extends AsyncDisposable {
  port: number;
  child: Child;
}

export async function freePort(): Promise<number> {
  const listener = createServer().listen(0, HOST);
  await once(listener, "listening");
  const { port } = listener.address() as AddressInfo;
  await once(listener.close(), "close");
  return port;
}

async function start(ready: RegExp, launch: (cwd: string, port: number) => Child): Promise<Service> {
  const [folder, port] = [newFolder(), await freePort()];
  const child = launch(folder.path, port);
  const remove = async (): Promise<void> => {
    await child[Symbol.asyncDispose]();
    folder[Symbol.dispose]();
  };
  try {
    await child.printed(ready);
  } catch (error) {
    await remove();
    throw error;
  }
  return { port, child, [Symbol.asyncDispose]: remove };
}

export function startRedis(persistence: "sync every write" | "none"): Promise<Service> {
  const log = persistence === "none" ? [] : ["--appendonly", "yes", "--appendfsync", "always"];
  return start(/Ready to accept connections/, (cwd, port) => {
    return new Child("redis-server", ["--bind", HOST, "--port", `${port}`, "--save", "", ...log], { cwd });
  });
}

/** PostgreSQL refuses to run as root. */
function handOver(folder: string): { uid?: number; gid?: number } {
  if (process.getuid?.() !== 0) return {};
  const [uid, gid] = ["-u", "-g"].map((flag) => Number(execFileSync("id", [flag, "nobody"])));
  chownSync(folder, uid, gid);
  return { uid, gid };
}

export function startPostgres(): Promise<Service> {
  return start(/ready to accept connections/, (cwd, port) => {
    const options = { cwd, ...handOver(cwd) };
    const cluster = ["--username", "postgres", "--auth", "trust", "--no-locale", "--encoding", "UTF8"];
    execFileSync("initdb", ["-D", "data", ...cluster], { ...options, stdio: "pipe" });
    const args = ["-D", "data", "-h", HOST, "-p", `${port}`, "-k", ""];
    // SIGKILL would leave its backends and shared memory behind.
    return new Child("postgres", args, { ...options, killSignal: "SIGQUIT" });
  });
}

export function startRethinkDb(): Promise<Service> {
  return start(/Server ready/, (cwd, port) => {
    const ports = ["--bind", HOST, "--driver-port", `${port}`, "--cluster-port", "0"];
    return new Child("rethinkdb", [...ports, "--no-http-admin", "--no-update-check"], { cwd });
  });
}
