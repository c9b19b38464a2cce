// Drives a real Chromium, found on PATH or named by TENSORLOOM_CHROMIUM.

import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { type Browser, chromium, type Page } from "playwright-core";
import { expect, onTestFinished } from "vitest";

/** The first keep Chromium off the network. The last two give it WebGPU without a GPU. */
const FLAGS = [
  "--disable-quic",
  "--no-first-run",
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-sync",
  "--enable-unsafe-webgpu",
  "--use-webgpu-adapter=swiftshader",
];

export function launchChromium(): Promise<Browser> {
  const onPath = (process.env.PATH ?? "").split(delimiter).map((folder) => join(folder, "chromium"));
  const executablePath = process.env.TENSORLOOM_CHROMIUM ?? onPath.find((path) => existsSync(path));
  if (!executablePath) throw new Error("Install chromium, or set TENSORLOOM_CHROMIUM to its executable.");
  return chromium.launch({ executablePath, args: FLAGS });
}

/** A page for the length of a test, which fails if the page leaves an error uncaught. */
export async function newPage(browser: Browser): Promise<Page> {
  const page = await browser.newPage();
  const errors: string[] = [];
  page.on("pageerror", (error) => errors.push(error.message));
  page.setDefaultTimeout(120_000);
  onTestFinished(async () => {
    await page.close();
    expect(errors).toEqual([]);
  });
  return page;
}
