import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir, userInfo } from "node:os";
import { join, resolve } from "node:path";
import { Program } from "./process.ts";

const DOCS = resolve(import.meta.dirname, "../../docs");

/** Read from the docs, so that what people copy is what is tested. */
function documentedSnippet(): string {
  const pages = readdirSync(DOCS).filter((name) => name.endsWith(".md"));
  const text = pages.map((name) => readFileSync(join(DOCS, name), "utf8")).join("\n");
  const snippet = /^```nginx\n(.*?)^```/ms.exec(text)?.[1];
  if (!snippet?.includes("listen 127.0.0.1:8080;") || !snippet.includes("proxy_pass http://127.0.0.1:3000"))
    throw new Error("The docs have no nginx snippet that leads from port 8080 to port 3000");
  return snippet;
}

/** nginx cannot be asked to pick one. */
async function freePort(): Promise<number> {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), "close");
  return port;
}

/** The real nginx on loopback, with its default settings and every file in a folder of its own. */
export class Nginx {
  port = 0;
  private readonly folder = mkdtempSync(join(tmpdir(), "jobdeck-nginx-"));
  private program?: Program;

  /** `upstream` is the server's host and port. */
  async start(upstream: string): Promise<void> {
    this.port = await freePort();
    const snippet = documentedSnippet()
      .replace("127.0.0.1:8080", `127.0.0.1:${this.port}`)
      .replace("127.0.0.1:3000", upstream);
    const spools = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"];
    // Under root its workers would be nobody, who cannot enter the folder.
    const config = `
      ${userInfo().uid === 0 ? "user root;" : ""}
      daemon off;
      pid nginx.pid;
      error_log stderr notice;
      events {}
      http {
        access_log off;
        ${spools.map((name) => `${name}_temp_path ${name};`).join("\n")}
        ${snippet}
      }`;
    writeFileSync(join(this.folder, "nginx.conf"), config);
    const env = { ...process.env, PATH: `${process.env.PATH}:/usr/sbin` };
    this.program = new Program("nginx", ["-p", this.folder, "-c", "nginx.conf"], { env });
    await this.program.printed(/start worker process/);
  }

  async remove(): Promise<void> {
    await this.program?.stop("SIGTERM");
    rmSync(this.folder, { recursive: true, force: true });
  }
}
