import { expect } from "@playwright/test";
import { test, visit } from "../support/fixtures.ts";

const TRACE = "0bf92f3577b34da6a3ce929d0e0e4736";

test("a job's page shows its trace, as a link once there is a template", { tag: "@embedded-store" }, async ({
  page,
  server,
}) => {
  const job = await server.add("idle", { traceparent: `00-${TRACE}-00f067aa0ba902b7-01` });
  const settings = page.getByRole("region", { name: "Settings" });
  await visit(page, job.url);
  await expect(settings).toContainText(TRACE);
  await expect(settings.getByRole("link")).toHaveCount(0);

  await page.goto("about:blank");
  await server.reconfigure("", [], 'trace_url = "https://traces.example.com/trace/{trace_id}?from=jobs"');
  await visit(page, job.url);
  const address = `https://traces.example.com/trace/${TRACE}?from=jobs`;
  await expect(settings.getByRole("link", { name: TRACE })).toHaveAttribute("href", address);
});
