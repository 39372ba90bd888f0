import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { expect } from "@playwright/test";
import { Webhook } from "standardwebhooks";
import { test } from "../support/fixtures.ts";

const ENCODED = "whsec_YSBrZXkgZm9yIHRoZXNlIHRlc3RzIG9ubHk=";
const PLAIN = "open sesame";

interface Post {
  path?: string;
  headers: Record<string, string>;
  body: string;
}

test("webhooks and alerts pass the Standard Webhooks library's check", { tag: "@embedded-store" }, async ({
  server,
}) => {
  const posts: Post[] = [];
  const to = (path: string) => posts.filter((post) => post.path === path);
  const receiver = createServer(async (request, response) => {
    posts.push({ path: request.url, headers: request.headers as Post["headers"], body: await text(request) });
    const isFirstTry = request.url === "/encoded" && to("/encoded").length === 1;
    response.writeHead(isFirstTry ? 500 : 200).end();
  });
  await once(receiver.listen(0, "127.0.0.1").unref(), "listening");
  const origin = `http://127.0.0.1:${(receiver.address() as AddressInfo).port}`;
  await server.reconfigure(
    `[queues.encoded]\nwebhook = "${origin}/encoded"\nwebhook_secret = "${ENCODED}"
    [queues.plain]\nwebhook = "${origin}/plain"
    [alerts.idle]\nqueue = "idle"\nno_worker = true\nwebhook = "${origin}/alert"`,
    [],
    `webhook_secret = "${PLAIN}"`,
  );
  await server.add("encoded", { payload: "Zoë", repeat: 2, repeatDelay: 0 });
  await server.add("plain");
  await expect.poll(() => ["/encoded", "/plain", "/alert"].map((path) => to(path).length)).toEqual([3, 1, 1]);
  receiver.close();

  for (const { path, headers, body } of posts) {
    const library = path === "/encoded" ? new Webhook(ENCODED) : new Webhook(PLAIN, { format: "raw" });
    expect(library.verify(body, headers)).toEqual(JSON.parse(body));
    expect(() => library.verify(`${body} `, headers)).toThrow("No matching signature");
  }
  const [first, retry, repeat] = to("/encoded").map(({ headers }) => headers["webhook-id"]);
  expect(retry).toBe(first);
  expect(repeat).not.toBe(first);
});
