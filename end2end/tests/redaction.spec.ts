import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "@playwright/test";
import { button, reviewAndSave, row, status, test, visit } from "../support/fixtures.ts";

/** Its handler writes what it was given to a file. */
const PAYMENTS = `[queues.payments]
redact = ["password", "card.number"]
command = ["sh", "-c", "cat > given.json"]`;
const PAYLOAD = { password: "s3cret-word", card: { number: "s3cret-digits", holder: "Ana" } };

test("redacted values never reach the browser, and an edit leaves them as they were", async ({
  page,
  server,
}) => {
  await server.reconfigure(PAYMENTS);
  const job = await server.add("payments", { name: "Charge", payload: PAYLOAD, delay: "1d" });
  const received: string[] = [];
  page.on("websocket", (socket) =>
    socket.on("framereceived", ({ payload }) => received.push(String(payload))),
  );
  await page.route(
    (url) => !url.pathname.startsWith("/assets/"),
    async (route) => {
      const response = await route.fetch();
      received.push(await response.text());
      // Chromium keeps a page that a test has supplied from opening a socket to loopback.
      await (route.request().isNavigationRequest() ? route.continue() : route.fulfill({ response }));
    },
  );

  await visit(page, `${server.origin}/queues/payments?search=digits`);
  await expect(page.getByText("No job matches")).toBeVisible();
  await visit(page, `${server.origin}/queues/payments`);
  await expect(row(page, "Charge")).toContainText('"password":"[redacted]"');
  const pushed = await server.add("payments", { name: "Pushed", payload: PAYLOAD, delay: "1d" });
  await expect(row(page, "Pushed")).toContainText('"password":"[redacted]"');
  await server.api("DELETE", pushed.path);
  const exported = await page.request.get(
    server.origin + (await page.getByRole("link", { name: "Export" }).getAttribute("href")),
  );
  expect(await exported.json()).toMatchObject({
    payload: { password: "[redacted]", card: { number: "[redacted]" } },
  });

  await visit(page, job.url);
  const payload = page.getByRole("region", { name: "Payload" });
  await expect(payload).toContainText('"number": "[redacted]"');
  await button(page, "Edit").click();
  const editor = page.locator("textarea");
  const shown = await editor.inputValue();
  await editor.fill(shown.replace('"number"', '"pan"'));
  await reviewAndSave(page);
  await expect(page.getByRole("dialog").getByText("is the mask of a redacted value")).toBeVisible();
  await editor.fill(shown.replace("Ana", "Bea"));
  await button(page, "Review changes").click();
  await expect(page.getByRole("group", { name: "Changes" }).locator("del, ins")).toHaveText([/Ana/, /Bea/]);
  await button(page, "Save").click();
  await expect(payload).toContainText("Bea");
  await expect(page.getByRole("log")).toContainText('"holder": "Ana"');
  await expect(page.getByRole("log")).toContainText('"number": "[redacted]"');

  await button(page, "Run now").click();
  await expect(status(page)).toContainText("Completed");
  const given = JSON.parse(readFileSync(join(server.folder, "given.json"), "utf8"));
  expect(given).toEqual({ ...PAYLOAD, card: { ...PAYLOAD.card, holder: "Bea" } });

  await page.getByRole("link", { name: "Clone" }).click();
  await button(page, "Add job").click();
  // The first is named, and RethinkDB sorts a payload's keys.
  await expect(page.getByRole("alert")).toContainText(
    /payload\.(password|card\.number): is the mask of a redacted value/,
  );
  await page.unrouteAll({ behavior: "wait" });
  expect(received.join()).toContain("[redacted]");
  expect(received.filter((text) => text.includes("s3cret"))).toEqual([]);
});

test("editing a schedule keeps its redacted values too", async ({ page, server }) => {
  await server.reconfigure(PAYMENTS);
  await server.api("PUT", "/schedules/renewal", { queue: "payments", cron: "0 0 29 2 *", payload: PAYLOAD });
  await visit(page, `${server.origin}/schedules`);
  expect(await page.content()).not.toContain("s3cret");
  await button(page, "Edit").click();
  await expect(page.getByLabel("Payload")).toHaveValue(/"password": "\[redacted\]"/);
  await page.getByLabel("Cron expression").fill("0 9 29 2 *");
  await button(page, "Save schedule").click();
  await expect(page.getByText("0 9 29 2 *")).toBeVisible();
  await button(page, "Run now").click();
  await expect.poll(() => server.counts("payments")).toMatchObject({ completed: 1 });
  expect(JSON.parse(readFileSync(join(server.folder, "given.json"), "utf8"))).toEqual(PAYLOAD);
});
