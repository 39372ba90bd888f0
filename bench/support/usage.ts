// What a running process has used, from Linux's /proc.

import { readdirSync, readFileSync, statSync } from "node:fs";
import type { Child } from "./child.ts";
import type { Figures } from "./compare.ts";
import { timed } from "./statistics.ts";

/** Linux reports CPU time in these, whatever the kernel's own tick. */
const MS_PER_TICK = 10;

function read(child: Child, file: string): string {
  return readFileSync(`/proc/${child.process.pid}/${file}`, "utf8");
}

/** Resident memory: now, or the most since it started. */
export function megabytes(child: Child, when: "now" | "peak"): number {
  const line = when === "now" ? /VmRSS:\s*(\d+)/ : /VmHWM:\s*(\d+)/;
  return (Number(line.exec(read(child, "status"))?.[1]) * 1024) / 1e6;
}

function cpuMs(child: Child): number {
  const [user, system] = read(child, "stat")
    .replace(/^.*\) /, "")
    .split(" ")
    .slice(11, 13);
  return (Number(user) + Number(system)) * MS_PER_TICK;
}

/** Counts what goes to a disk, and not to sockets. */
function bytesWritten(child: Child): number {
  return Number(/^write_bytes: (\d+)/m.exec(read(child, "io"))?.[1]);
}

/** Sizes the files that it holds open and that no folder lists. */
export function bytesInUnlinkedFiles(child: Child): number {
  if (child.hasEnded()) return 0;
  const folder = `/proc/${child.process.pid}/fd`;
  return readdirSync(folder)
    .map((descriptor) => statSync(`${folder}/${descriptor}`, { throwIfNoEntry: false }))
    .reduce((sum, file) => sum + (file?.nlink === 0 ? file.size : 0), 0);
}

export interface Usage {
  ms: number;
  serverCpuMs: number;
  /** Of the server and the database together, as is `bytesWritten`. */
  cpuMs: number;
  bytesWritten: number;
}

/** SQLite has no `database` process, since it runs inside the server. */
export async function usageOf(
  server: Child,
  database: Child | undefined,
  work: () => Promise<unknown>,
): Promise<Usage> {
  const both = (meter: (child: Child) => number): number => meter(server) + (database ? meter(database) : 0);
  const [serverCpuBefore, cpuBefore, writtenBefore] = [cpuMs(server), both(cpuMs), both(bytesWritten)];
  const ms = await timed(work);
  return {
    ms,
    serverCpuMs: cpuMs(server) - serverCpuBefore,
    cpuMs: both(cpuMs) - cpuBefore,
    bytesWritten: both(bytesWritten) - writtenBefore,
  };
}

export function cpuPerJob(usage: Usage, jobs: number): Figures {
  return {
    "Server CPU per job, ms": usage.serverCpuMs / jobs,
    "CPU per job with the database's, ms": usage.cpuMs / jobs,
  };
}

export function idleCpu(usage: Usage): Figures {
  return {
    "Idle server CPU, % of a core": (usage.serverCpuMs / usage.ms) * 100,
    "Idle CPU with the database's, % of a core": (usage.cpuMs / usage.ms) * 100,
  };
}

/** Counts the established connections to a port of this machine. */
export function connectionsTo(port: number): number {
  const hexPort = port.toString(16).toUpperCase().padStart(4, "0");
  const established = new RegExp(`^ *\\d+: \\S+ \\w+:${hexPort} 01 `, "gm");
  return readFileSync("/proc/net/tcp", "utf8").match(established)?.length ?? 0;
}
