// A real server, and a proxy that loses replies. Both end with the test.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";

const CONFIG = '[queues.fleeting]\ncommand = ["echo", "::result", "7"]\nremove_finished_jobs = true\n';

export async function startServer(t) {
  const cwd = mkdtempSync(join(tmpdir(), "jobdeck-client-"));
  writeFileSync(join(cwd, "jobdeck.toml"), CONFIG);
  let [child, closed, address] = [undefined, undefined, "127.0.0.1:0"];
  const start = async () => {
    const options = {
      cwd,
      env: { PATH: process.env.PATH, RUST_LOG: "error" },
      stdio: ["ignore", "pipe", "inherit"],
    };
    child = spawn(
      process.env.JOBDECK_BINARY,
      ["serve", "--listen", address, "--base-path", "/deck"],
      options,
    );
    closed = once(child, "close");
    const [printed] = await Promise.race([once(child.stdout, "data"), closed]);
    [address] = /127\.0\.0\.1:\d+/.exec(printed);
  };
  const kill = () => {
    child.kill("SIGKILL");
    return closed;
  };
  t.after(() => kill().then(() => rmSync(cwd, { recursive: true })));
  await start();
  return { url: `http://${address}/deck`, start, kill };
}

/** For each ending in `lose`, it hangs up once in place of the reply. */
export async function startProxy(t, server, lose) {
  const traceparents = [];
  const proxy = createServer((incoming, outgoing) => {
    const { method, headers, url } = incoming;
    traceparents.push(headers.traceparent);
    const forward = request(new URL(url, server.url), { method, headers }, (reply) => {
      const lost = [...lose].find((end) => url.endsWith(end));
      if (lose.delete(lost)) reply.resume().on("end", () => outgoing.destroy());
      else reply.pipe(outgoing.writeHead(reply.statusCode, reply.headers));
    });
    incoming.pipe(forward);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  t.after(() => proxy.close().closeAllConnections());
  return { url: `http://127.0.0.1:${proxy.address().port}/deck`, traceparents };
}
