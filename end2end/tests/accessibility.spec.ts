import { AxeBuilder } from "@axe-core/playwright";
import { expect, type Page } from "@playwright/test";
import { badge, button, inMenu, submitSignIn, test, visit } from "../support/fixtures.ts";

/** Only these rules depend on the theme. */
const COLOUR_RULES = ["color-contrast", "link-in-text-block"];

async function expectAccessible(page: Page, what: string): Promise<void> {
  for (const colorScheme of ["light", "dark"] as const) {
    await page.emulateMedia({ colorScheme });
    // Some backgrounds fade to the new theme's colour, and axe would judge them on their way.
    await page.waitForFunction(() => !document.getAnimations().some((it) => it instanceof CSSTransition));
    // No page has a frame, so axe needs no second tab in which to put frames together.
    const axe = new AxeBuilder({ page }).setLegacyMode().options({ resultTypes: ["violations"] });
    const { violations } = await (colorScheme === "dark" ? axe.withRules(COLOUR_RULES) : axe).analyze();
    const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
    expect
      .soft(
        serious.map(({ id, nodes }) => `${id}: ${nodes.map((node) => node.html)}`),
        `${what}, ${colorScheme}`,
      )
      .toEqual([]);
  }
}

async function expectToFitPhone(page: Page, path: string): Promise<void> {
  await page.setViewportSize({ width: 390, height: 844 });
  expect.soft(await page.evaluate(() => document.documentElement.scrollWidth), path).toBeLessThanOrEqual(390);
  await page.setViewportSize({ width: 1440, height: 820 });
}

test("axe finds nothing serious on any page, in either theme, and each fits a phone", async ({
  page,
  server,
  expectedComplaints,
}) => {
  test.setTimeout(600_000);
  expectedComplaints.push(/status of 401/);
  const failed = await server.add("work", {
    payload: { steps: [{ say: "hello", fail: "Error: no" }] },
    retryMax: 3,
    retryDelay: 0,
  });
  const running = await server.add("work", { payload: { steps: [{ say: "::progress 40", wait: "never" }] } });
  const waiting = await server.add("idle");
  await server.add("idle", { delay: "1d" });
  await server.api("POST", "/queues/idle/pause", { reason: "deploy" });
  await expect.poll(() => server.counts("work")).toMatchObject({ terminated: 1 });
  const operation = JSON.parse(
    await server.api("POST", "/queues/idle/operations", { action: "priority", priority: "low", tryFirst: 1 }),
  );
  const first = { queue: "idle", payload: 1, group: "acme" };
  const workflow = JSON.parse(
    await server.api("POST", "/workflows", { jobs: { first, second: { ...first, after: ["first"] } } }),
  );
  await server.api("PUT", "/schedules/nightly", { queue: "work", cron: "30 2 * * *" });
  await server.api("POST", "/schedules/nightly/run");
  await server.api("POST", "/schedules/nightly/run");

  server.addUser("ana", "admin");
  await page.goto(server.origin);
  await submitSignIn(page, "ana", "a wrong guess");
  await expect(page.getByRole("alert")).toBeVisible();
  await expectAccessible(page, "/login");
  await expectToFitPhone(page, "/login");
  await submitSignIn(page, "ana");
  await expect(badge(page)).toHaveText("Live");

  const lists = [
    "/",
    "/queues/work",
    "/queues/idle?search=nothing",
    "/workflows",
    "/errors",
    "/operations",
    "/workers",
    "/schedules",
    "/audit",
  ];
  for (const path of [
    ...lists,
    failed.path,
    running.path,
    waiting.path,
    `/operations/${operation.id}`,
    `/workflows/${workflow.id}`,
    `/workflows/${workflow.id}?view=timeline`,
    "/queues/idle/groups",
    "/add",
  ]) {
    await visit(page, server.origin + path);
    await expectAccessible(page, path);
    await expectToFitPhone(page, path);
  }
  for (const [path, opener] of [
    ["/errors", "Retry all"],
    [failed.path, "Edit"],
    ["/schedules", "New schedule"],
    ["/", "Keyboard shortcuts"],
  ]) {
    await visit(page, server.origin + path);
    await button(page, opener).click();
    await expect(page.getByRole("dialog")).toBeVisible();
    await expectAccessible(page, opener);
  }

  await visit(page, `${server.origin}/queues/work`);
  await inMenu(page, "Delete all");
  await expectAccessible(page, "the bulk menu");
  await page.getByLabel("Search everything").fill("hello");
  await expect(page.getByRole("option", { name: /Gave up/ })).toBeVisible();
  await expectAccessible(page, "the search box");
  await expectToFitPhone(page, "the search box");
  await visit(page, `${server.origin}/schedules`);
  await page.getByText(/Last \d runs/).click();
  await expectAccessible(page, "a schedule's runs");
  await expectToFitPhone(page, "a schedule's runs");
});
