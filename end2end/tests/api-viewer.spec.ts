import { expect } from "@playwright/test";
import { button, test, visitAs } from "../support/fixtures.ts";

test("the API's viewer describes and calls routes, and no request leaves the server", async ({
  page,
  context,
  server,
}) => {
  const elsewhere: string[] = [];
  await context.route(
    (url) => url.origin !== server.origin,
    (route) => {
      elsewhere.push(route.request().url());
      return route.abort();
    },
  );
  server.addUser("ana", "viewer");
  await visitAs(page, "ana", server.origin);
  await page.goto(`${server.origin}/api/v1/docs`);
  await expect(page.getByRole("heading", { name: /^Jobdeck/ })).toBeVisible();
  await expect(page.getByText("Take due jobs, waiting for some if need be")).toBeVisible();

  await page.getByText("List the queues").click();
  await button(page, "Try it out").click();
  await button(page, "Execute").click();
  await expect(page.locator(".live-responses-table")).toContainText('"name": "idle"');
  expect(elsewhere).toEqual([]);
});
