import { availableParallelism } from "node:os";
import { defineConfig } from "@playwright/test";
import type { Options } from "./support/fixtures.ts";

export default defineConfig<object, Options>({
  testDir: "tests",
  forbidOnly: true,
  // Each test has a server of its own, and spends much of its time waiting for it.
  fullyParallel: true,
  workers: availableParallelism() + 1,
  reporter: "list",
  // These only turn a hang into a failure.
  timeout: 180_000,
  expect: { timeout: 30_000 },
  use: {
    viewport: { width: 1440, height: 820 },
    locale: "en-US",
    timezoneId: "Asia/Tokyo",
    actionTimeout: 30_000,
    launchOptions: {
      executablePath: process.env.CHROMIUM,
      // A debug build's wasm is large, and its pages are too short-lived to repay checking or optimising all of it.
      args: ["--js-flags=--wasm-lazy-validation --no-wasm-tier-up --no-wasm-dynamic-tiering"],
    },
  },
  projects: [
    { name: "sqlite", grepInvert: /@cluster-store/, use: { storeKind: "sqlite" } },
    {
      name: "rethinkdb",
      testIgnore: "firefox.spec.ts",
      grepInvert: /@embedded-store/,
      use: { storeKind: "rethinkdb" },
    },
  ],
});
