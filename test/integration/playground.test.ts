// Drives examples/playground as a visitor would. TENSORLOOM_SCREENSHOTS names a folder for pictures of it.

import { join } from "node:path";
import { createServer } from "vite";
import { expect, onTestFinished, test } from "vitest";
import * as tf from "../../src/index.ts";
import { launchChromium, newPage } from "../support/browser.ts";
import { root, temporaryFolder } from "../support/process.ts";

const MARKUP = "<img src=x onerror=alert(1)>";

/** A seven, in fractions of the pad's side. */
const STROKE = [
  [0.25, 0.25],
  [0.72, 0.25],
  [0.42, 0.82],
];

test("the playground trains, reads a drawn digit, and inspects and times models", async () => {
  const server = await createServer({
    root: join(root, "examples/playground"),
    logLevel: "error",
    server: { host: "127.0.0.1", port: 0 },
  });
  const browser = await launchChromium();
  onTestFinished(async () => void (await Promise.all([browser.close(), server.close()])));
  const page = await newPage(browser);
  await page.goto((await server.listen()).resolvedUrls!.local[0]);

  await page.getByLabel("Digits").selectOption("2000");
  await page.getByLabel("Epochs").fill("3");
  await page.getByRole("button", { name: "Train" }).click();
  await page.getByText("Tested on").waitFor();
  expect(await page.textContent("#step")).toBe("96");
  expect(Number.parseFloat((await page.textContent("#accuracy"))!)).toBeGreaterThan(80);

  const pad = (await page.locator("#pad").boundingBox())!;
  for (const [i, [x, y]] of STROKE.entries()) {
    await page.mouse.move(pad.x + x * pad.width, pad.y + y * pad.height, { steps: 5 });
    if (i === 0) await page.mouse.down();
  }
  await page.mouse.up();
  await expect.poll(() => page.textContent("#guess"), { timeout: 20_000 }).toBe("7");

  const [download] = await Promise.all([
    page.waitForEvent("download"),
    page.getByRole("button", { name: "Download" }).click(),
  ]);
  const saved = join(temporaryFolder(), download.suggestedFilename());
  await download.saveAs(saved);
  await page.setInputFiles("#files", saved);
  await page.getByRole("button", { name: "Time it" }).click();
  await page.getByText("ms a run on [1, 28, 28, 1]").waitFor();

  // Chromium's own protocol makes a real drop, with a folder in it.
  const folder = join(temporaryFolder(), "model");
  const double = tf.function((x: tf.Tensor) => ({ [MARKUP]: tf.add(x, x) }), {
    inputSignature: [new tf.TensorSpec([null, 3], "float32", "x")],
  });
  await tf.savedModel.save({ double }, folder, { signatures: { serving_default: double, [MARKUP]: double } });
  const session = await page.context().newCDPSession(page);
  for (const type of ["dragEnter", "dragOver", "drop"] as const) {
    await session.send("Input.dispatchDragEvent", {
      type,
      x: 200,
      y: 200,
      data: { items: [], files: [folder], dragOperationsMask: 1 },
    });
  }
  await page.getByRole("heading", { name: MARKUP }).waitFor();
  expect(await page.locator("img").count()).toBe(0);
  await page.getByRole("button", { name: "Time it" }).first().click();
  await page.getByText("ms a run on [1, 3]").waitFor();

  for (const [width, colorScheme] of [
    [1280, "light"],
    [360, "dark"],
  ] as const) {
    await page.setViewportSize({ width, height: 800 });
    await page.emulateMedia({ colorScheme });
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(width);
    const pictures = process.env.TENSORLOOM_SCREENSHOTS;
    if (pictures) await page.screenshot({ path: join(pictures, `playground-${width}.png`), fullPage: true });
  }
});
