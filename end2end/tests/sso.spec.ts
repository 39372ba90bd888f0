import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, type Page } from "@playwright/test";
import { badge, test as base, button, submitSignIn } from "../support/fixtures.ts";
import { CLIENT_SECRET, IdentityProvider } from "../support/identity-provider.ts";
import { Server } from "../support/server.ts";

const test = base.extend<{ provider: IdentityProvider }>({
  provider: async ({ expectedComplaints }, use) => {
    expectedComplaints.push(/status of (400|401|403|502)/, /WebSocket connection to .* failed/);
    const provider = new IdentityProvider();
    await provider.listen();
    await use(provider);
    await provider.stop();
  },
});

function config(provider: IdentityProvider, lines: string): string {
  return `[sso]\nissuer = "${provider.issuer}"\nclient_id = "jobdeck"\n${lines}`;
}

async function begin(page: Page): Promise<void> {
  await page.getByRole("link", { name: "Continue with single sign-on" }).click();
}

async function continueAs(page: Page, account: string): Promise<void> {
  await page.getByLabel("Account").fill(account);
  await button(page, "Continue").click();
}

test("single sign-on gives a group's role and queues, under a base path, and refuses whoever has none", async ({
  page,
  context,
  server,
  provider,
}) => {
  provider.accounts.eve = {
    email: "ana@example.com",
    email_verified: false,
    preferred_username: "eve",
    groups: ["admin"],
  };
  provider.accounts.ana = { email: "ana@example.com", email_verified: true, groups: ["staff", "support"] };
  const job = await server.add("idle", { delay: "1d" });
  writeFileSync(join(server.folder, "secret"), `${CLIENT_SECRET}\n`);
  const roles = `client_secret = { file = "secret" }\n[sso.roles]\nstaff = "viewer"`;
  const support = `support = { role = "operator", queues = "id*" }`;
  await server.reconfigure(config(provider, `${roles}\n${support}`), ["--base-path", "/jobs"]);
  provider.serve(`${server.origin}/login/sso/callback`);
  expect((await fetch(`${server.origin}/api/v1/queues`)).status).toBe(401);

  await page.goto(server.origin + job.path);
  await expect(page.getByLabel("Password")).toHaveCount(0);
  await begin(page);
  await button(page, "Refuse").click();
  await expect(page.getByRole("alert")).toContainText("did not sign you in: <b>Not today</b>");
  await begin(page);
  await continueAs(page, "eve");
  await expect(page.getByRole("alert")).toHaveText(
    "You signed in as eve, and that account has no role in Jobdeck.",
  );
  expect(await context.cookies(page.url())).toEqual([]);

  await page.getByRole("link", { name: "Use another account" }).click();
  await continueAs(page, "ana");
  await expect(badge(page)).toHaveText("Live");
  await expect(page).toHaveURL(server.origin + job.path);
  await button(page, "Run now").click();
  await expect(page.getByRole("main")).toContainText("ana@example.com");
  await page.getByRole("banner").getByRole("link", { name: "Queues" }).click();
  const queues = page.getByRole("region", { name: "Queues" }).locator("tbody tr");
  await expect(queues).toHaveText([/idle/]);

  // The session outlives a restart, and gets the role that the configuration gives it now.
  await page.goto("about:blank");
  await server.reconfigure(config(provider, roles), ["--base-path", "/jobs"]);
  await page.goto(server.origin);
  await expect(page.getByRole("banner")).toContainText("Read-only");
  await expect(queues).toHaveText([/idle/, /work/]);
  server.command(["user", "sign-out", "Ana@example.com"]);
  await expect(page.getByRole("heading", { name: "Sign in" })).toBeVisible();
});

test("any server finishes a sign-in, but only for the browser that began it @embedded-store", async ({
  page,
  request,
  server,
  provider,
}) => {
  provider.accounts.bo = { preferred_username: "bo", realm: { roles: ["ops"] } };
  const lines = config(provider, `roles_claim = "realm.roles"\nroles.ops = "admin"`);
  await server.reconfigure(lines);
  const second = new Server(`sqlite://${join(server.folder, "jobs.db")}`);
  try {
    writeFileSync(join(second.folder, "jobdeck.toml"), `public_url = "${server.origin}"\n${lines}`);
    await second.start("127.0.0.1:0");
    provider.serve(`${server.origin}/login/sso/callback`, { claimsInToken: true, isPublic: true });

    // A browser sends a host's cookies to all its ports, so this is as if a load balancer chose the second server.
    await page.goto(`${second.origin}/login/sso?next=/workers`);
    const callback = page.waitForRequest(/sso\/callback/);
    await continueAs(page, "bo");
    await expect(badge(page)).toHaveText("Live");
    await expect(page).toHaveURL(`${server.origin}/workers`);
    const stranger = await request.get((await callback).url());
    expect([stranger.status(), await stranger.text()]).toEqual([
      400,
      expect.stringContaining("another browser"),
    ]);
  } finally {
    await second.remove();
  }

  // A password is the way in while the provider is down.
  await button(page, "Sign out").click();
  await provider.stop();
  server.addUser("rescue", "admin");
  await begin(page);
  await expect(page.getByRole("alert")).toContainText("Single sign-on did not work");
  await submitSignIn(page, "rescue");
  await expect(page).toHaveURL(`${server.origin}/workers`);
});
