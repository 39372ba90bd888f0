// What open event streams cost a drain on SQLite. The worker is a process beside the server.

import { connect, type Socket } from "node:net";
import { compare, type Figures, number, type Plan } from "../support/compare.ts";
import { Server } from "../support/server.ts";
import { Store } from "../support/store.ts";
import { QUEUE } from "../support/workload.ts";
import { DRAIN, drain, load } from "./drain.ts";

const STREAMS = 200;
const STALLED_ONE_IN = 4;
/** Bare sockets that all read into this, since the readers take their CPU from the same machine. */
const SINK = Buffer.alloc(256 * 1024);

function openStream(server: Server, isReading: boolean): Promise<Socket> {
  const { hostname, port, host } = new URL(server.origin);
  return new Promise((resolve, reject) => {
    let isOpen = false;
    const callback = (): boolean => {
      if (isOpen) return isReading;
      isOpen = true;
      const status = SINK.toString("latin1", 0, "HTTP/1.1 200".length);
      if (status.endsWith("200")) resolve(socket);
      else reject(new Error(`an event stream began with ${status}`));
      return isReading;
    };
    const socket = connect({ host: hostname, port: Number(port), onread: { buffer: SINK, callback } });
    socket.on("error", reject).unref();
    socket.write(`GET /api/v1/events?queue=${QUEUE} HTTP/1.1\r\nHost: ${host}\r\n\r\n`);
  });
}

async function run(jobs: number, streams: number): Promise<Figures> {
  await using store = await Store.create("SQLite");
  await load(store, jobs);
  await using server = await Server.start(store);
  const sockets: Socket[] = [];
  try {
    while (sockets.length < streams)
      sockets.push(await openStream(server, sockets.length % STALLED_ONE_IN > 0));
    const before = server.megabytes("now");
    return {
      [DRAIN]: await drain(store, jobs),
      "Server memory before, MB": before,
      "Server memory at its peak, MB": server.megabytes("peak"),
      "Read from the streams, MB": sockets.reduce((sum, socket) => sum + socket.bytesRead, 0) / 1e6,
    };
  } finally {
    for (const socket of sockets) socket.destroy();
  }
}

export async function drainWithStreams(plan: Plan): Promise<void> {
  const jobs = plan.jobs(30_000);
  await compare(`Event streams during a drain of ${number(jobs)} jobs on SQLite`, plan.rounds, {
    None: () => run(jobs, 0),
    [`${STREAMS}, of which ${STREAMS / STALLED_ONE_IN} never read`]: () => run(jobs, STREAMS),
  });
}
