import { expect } from "@playwright/test";
import { badge, button, row, SERVER_AWAY, status, test, visit } from "../support/fixtures.ts";
import { Relay } from "../support/relay.ts";

test("progress and log lines arrive in other tabs, with no reload and no polling", async ({
  page,
  context,
  server,
}) => {
  const steps = [
    { say: "::progress 25" },
    { say: "first line", wait: "one" },
    { say: "::progress 75" },
    { say: "second line", wait: "two" },
  ];
  // It runs as usual, until it is moved on.
  await context.clock.install();
  const list = await visit(await context.newPage(), `${server.origin}/queues/work`);
  await visit(page, `${server.origin}/add?queue=work`);
  await page.getByLabel("Payload").fill(JSON.stringify({ steps }));
  await page.getByLabel("Name").fill("Import");
  await button(page, "Add job").click();
  await expect(row(list, "Import").getByRole("progressbar")).toHaveText("25%");
  await expect(page).toHaveURL(/jobs/);
  const second = await visit(await context.newPage(), page.url());
  await expect(second.getByRole("log")).toContainText("first line");

  const requests: string[] = [];
  context.on(
    "request",
    (request) => request.url().endsWith("/healthz") || requests.push(request.resourceType()),
  );
  server.release("one");
  await expect(second.getByRole("progressbar")).toHaveText("75%");
  await expect(second.getByRole("log")).toContainText("second line");
  await expect(row(list, "Import").getByRole("progressbar")).toHaveText("75%");

  // The clock ticks, and nothing is asked for while nothing happens.
  const passTime = async (ms: number) => {
    await context.clock.runFor(ms);
    // Each tab reports its requests in order, so by this one it has reported any that its timers made.
    for (const tab of [list, page, second]) await tab.evaluate(() => fetch("/healthz").then(() => {}));
  };
  await passTime(4500);
  await expect(status(second)).toContainText(/started ([3-9]|\d\d)s ago/);
  // The jump can make a tab take its connection for dead, and what it then asks for is no polling.
  for (const tab of [list, page, second]) await expect(badge(tab)).toHaveText("Live");
  await passTime(0);
  const asked = requests.length;
  await passTime(3000);
  expect(requests).toHaveLength(asked);

  server.release("two");
  await expect(status(second)).toContainText("Completed");
  await expect(list.getByRole("link", { name: /^Completed/ })).toHaveText("Completed1");
  expect(requests).not.toContain("document");
});

test("a page catches up after the server restarts", async ({ page, context, server, expectedComplaints }) => {
  expectedComplaints.push(/WebSocket connection to .* failed/, /net::ERR_CONNECTION_(REFUSED|RESET)/);
  const job = await server.add("idle", { name: "Before" });
  await visit(page, `${server.origin}/queues/idle`);
  const detail = await visit(await context.newPage(), job.url);
  const address = new URL(server.origin).host;
  await server.stop();
  await expect(badge(page)).toHaveText("Reconnecting");
  await expect(status(detail)).toContainText("Reconnecting");
  await expect(status(detail)).not.toContainText("jobdeck.toml");

  // On another port, so that the pages cannot hear of these changes as they happen.
  await server.start("127.0.0.1:0");
  await server.api("POST", `${job.path}/cancel`, { reason: "while they were away" });
  await server.add("idle", { name: "Meanwhile" });
  await server.stop();
  await server.start(address);

  await expect(badge(page)).toHaveText("Live");
  await expect(row(page, "Meanwhile")).toBeVisible();
  await expect(row(page, "Before")).toContainText("Cancelled");
  await expect(detail.getByRole("log")).toContainText("while they were away");
});

test("a stop never shows advice to configure a queue that is configured", async ({
  page,
  server,
  expectedComplaints,
}) => {
  expectedComplaints.push(...SERVER_AWAY);
  await server.api("POST", "/queues/work/jobs", Array(4).fill({ payload: { steps: [{ wait: "never" }] } }));
  await visit(page, (await server.add("work")).url);
  const shown = await status(page).evaluateHandle((panel) => {
    const texts: (string | null)[] = [];
    new MutationObserver(() => texts.push(panel.textContent)).observe(panel, {
      subtree: true,
      childList: true,
      characterData: true,
    });
    return texts;
  });
  await server.stop();
  await expect(status(page)).toContainText("Reconnecting");
  expect((await shown.jsonValue()).join()).not.toMatch(/jobdeck\.toml|nothing is working/);
});

test("a page catches up after its connection is cut", async ({ page, server, expectedComplaints }) => {
  expectedComplaints.push(...SERVER_AWAY);
  const [job, relay] = [await server.add("idle", { name: "Before" }), new Relay(server.origin)];
  await relay.start();
  try {
    await visit(page, `${relay.origin}/queues/idle`);
    relay.cut();
    await expect(badge(page)).toHaveText("Reconnecting");
    await server.api("POST", `${job.path}/cancel`);
    await server.add("idle", { name: "Meanwhile" });
    relay.mend();
    await expect(badge(page)).toHaveText("Live");
    await expect(row(page, "Meanwhile")).toBeVisible();
    await expect(row(page, "Before")).toContainText("Cancelled");
  } finally {
    await relay.remove();
  }
});

test("a frozen server shows in the badge, and the button that waits for it acts once", async ({
  page,
  server,
}) => {
  await server.api("PUT", "/schedules/nightly", { queue: "idle", cron: "0 0 29 2 *" });
  await visit(page, `${server.origin}/schedules`);
  server.setFrozen(true);
  await button(page, "Run now").click();
  await expect(button(page, "Run now")).toHaveAttribute("aria-busy", "true");
  await expect(badge(page)).toHaveText("Not answering");
  await button(page, "Run now").click();

  server.setFrozen(false);
  await expect(badge(page)).toHaveText("Live");
  await expect(button(page, "Run now")).not.toHaveAttribute("aria-busy");
  expect(await server.counts("idle")).toMatchObject({ total: 1 });
});

test("a page that is first opened while the server is away opens when it is back", async ({
  page,
  server,
  expectedComplaints,
}) => {
  expectedComplaints.push(/WebSocket connection to .* failed/, /net::ERR_CONNECTION_/, /Failed to fetch/);
  await visit(page, server.origin);
  const address = new URL(server.origin).host;
  await server.stop();
  await expect(badge(page)).toHaveText("Reconnecting");
  await page.getByRole("link", { name: "Schedules", exact: true }).click();
  await expect(page.getByText("This page will open when the server answers again.")).toBeVisible();

  await server.start(address);
  await expect(page.getByRole("heading", { name: "Schedules", level: 1 })).toBeVisible();
  await expect(badge(page)).toHaveText("Live");
});

test("nothing moves under the pointer, and typing survives updates", async ({ page, server }) => {
  const first = await server.add("idle", { name: "First" });
  await server.add("idle", { name: "Second" });
  await visit(page, `${server.origin}/queues/idle`);
  await row(page, "First").hover();
  const place = await row(page, "First").boundingBox();
  await server.api("POST", "/queues/idle/jobs", [{ payload: 1 }, { payload: 2 }]);
  await server.api("POST", `${first.path}/cancel`);
  await expect(row(page, "First")).toContainText("Cancelled");
  await expect(button(page, "2 new")).toBeVisible();
  expect(await row(page, "First").boundingBox()).toEqual(place);

  await button(row(page, "Second"), "Cancel").click();
  await page.getByLabel("Reason").fill("half typed");
  await server.add("idle");
  await expect(page.locator(".new-rows")).toHaveText("3 new");
  await expect(page.getByLabel("Reason")).toHaveValue("half typed");
  await expect(page.getByLabel("Reason")).toBeFocused();
  await page.keyboard.press("Escape");
  await button(page, "Discard").click();
  await expect(button(row(page, "Second"), "Cancel")).toBeFocused();
  await button(page, "3 new").click();
  await expect(page.locator(".job-row")).toHaveCount(5);
});

test("lists are filtered and paged through the URL, and a scheduled job becomes ready", async ({
  page,
  server,
}) => {
  const later = Array.from({ length: 60 }, (_, n) => ({ payload: n, name: `Job ${n}`, delay: `${n + 1}h` }));
  await server.api("POST", "/queues/idle/jobs", later);
  await visit(page, `${server.origin}/queues/idle`);
  await page.getByRole("link", { name: /^Scheduled/ }).click();
  await expect(page).toHaveURL(/status=scheduled$/);
  await expect(page.getByRole("heading", { name: "Scheduled" })).toBeVisible();
  await page.getByRole("link", { name: "Next page" }).click();
  await expect(page.locator(".job-row")).toHaveCount(10);
  await visit(page, page.url());
  await expect(page.locator(".job-row").first()).toContainText("Job 50");

  await page.getByRole("link", { name: /^Ready/ }).click();
  await expect(page.getByText("Nothing under “Ready”")).toBeVisible();
  await server.add("idle", { name: "Soon", delay: "2s" });
  await expect(row(page, "Soon")).toContainText("Ready");
});

test("ten tabs are all live", async ({ context, server }) => {
  const tabs = [];
  for (let count = 0; count < 10; count++) {
    tabs.push(await visit(await context.newPage(), `${server.origin}/queues/idle`));
  }
  await server.add("idle", { name: "Everywhere" });
  for (const tab of tabs) await expect(row(tab, "Everywhere")).toBeVisible();
});

test("a page says when the store is away, and carries on when it is back @cluster-store", async ({
  page,
  server,
  rethinkdb,
}) => {
  await visit(page, `${server.origin}/queues/work`);
  await rethinkdb?.stop();
  await expect(badge(page)).toHaveText("Store unreachable");
  expect((await fetch(`${server.origin}/readyz`)).status).toBe(503);
  await expect(server.add("work")).rejects.toThrow(/"status":503/);

  await rethinkdb?.start();
  await expect(badge(page)).toHaveText("Live");
  await expect(() => server.add("work", { name: "After" })).toPass();
  await expect(row(page, "After")).toContainText("Completed");
});
