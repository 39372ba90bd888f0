import { type Browser, chromium, type Page } from "playwright-core";

export function startBrowser(): Promise<Browser> {
  return chromium.launch({ executablePath: process.env.CHROMIUM });
}

export async function openLive(tab: Page, url: string): Promise<void> {
  await tab.goto(url);
  await tab.getByRole("banner").getByRole("status").filter({ hasText: "Live" }).waitFor();
}
