// Drives examples/playground as a visitor would. TENSORLOOM_SCREENSHOTS names a folder for pictures of it.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Browser, Page } from "playwright-core";
import { createServer } from "vite";
import { beforeAll, expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { launchChromium, newPage } from "../support/browser.ts";
import { root, temporaryFolder } from "../support/process.ts";

const { Input, layers, Sequential } = tf.keras;
const MARKUP = "<img src=x onerror=alert(1)>";
const LONG_NAME = "the_measurements_of_a_flower";
const PATIENTLY = { timeout: 60_000 };

/** A seven, in fractions of the pad's side. */
const SEVEN = [
  [0.25, 0.25],
  [0.72, 0.25],
  [0.42, 0.82],
];

let browser: Browser;
let url: string;

beforeAll(async () => {
  const server = await createServer({
    root: join(root, "examples/playground"),
    logLevel: "error",
    server: { host: "127.0.0.1", port: 0 },
  });
  [browser, url] = [await launchChromium(), (await server.listen()).resolvedUrls!.local[0]];
  return async () => void (await Promise.all([browser.close(), server.close()]));
});

async function visit(page: Page, query = ""): Promise<Page> {
  await page.goto(url + query);
  await page.locator("main:not([inert])").waitFor();
  return page;
}

const button = (page: Page, name: string) => page.getByRole("button", { name, exact: true }).first();
const probabilities = async (page: Page): Promise<number[]> =>
  (await page.locator("#scores li").allTextContents()).map((text) => Number.parseFloat(text.split(": ")[1]));

async function draw(page: Page, stroke: number[][]): Promise<void> {
  await button(page, "Clear").click();
  const pad = (await page.locator("#pad").boundingBox())!;
  for (const [i, [x, y]] of stroke.entries()) {
    await page.mouse.move(pad.x + x * pad.width, pad.y + y * pad.height);
    if (i === 0) await page.mouse.down();
  }
  await page.mouse.up();
}

/** Waits until the pad shows these percentages. */
async function expectProbabilities(page: Page, expected: readonly number[]): Promise<void> {
  const distance = async () =>
    Math.max(...(await probabilities(page)).map((value, i) => Math.abs(value - expected[i])));
  await expect.poll(distance, PATIENTLY).toBeLessThan(0.15);
}

/** Chromium's own protocol makes a real drop, which may hold a folder. */
async function drop(page: Page, path: string): Promise<void> {
  const session = await page.context().newCDPSession(page);
  const data = { items: [], files: [path], dragOperationsMask: 1 };
  for (const type of ["dragEnter", "dragOver", "drop"] as const)
    await session.send("Input.dispatchDragEvent", { type, x: 200, y: 200, data });
}

async function saved(model: tf.keras.AnyModel, name: string): Promise<string> {
  const path = join(temporaryFolder(), name);
  await model.save(path);
  return path;
}

async function screenshot(page: Page, name: string): Promise<void> {
  const pictures = process.env.TENSORLOOM_SCREENSHOTS;
  if (pictures) await page.screenshot({ path: join(pictures, `playground-${name}.png`), fullPage: true });
}

test("a trained model reads digits, outlasts a change of back end, and reads them again from its file", async () => {
  const page = await visit(await newPage(browser));
  await page.getByLabel("Digits").selectOption("2000");
  await page.getByLabel("Epochs").fill("3");
  await button(page, "Train").dblclick();
  await page.getByText("Tested on").waitFor();
  expect(await page.textContent("#step")).toBe("96");
  expect(Number.parseFloat((await page.textContent("#accuracy"))!)).toBeGreaterThan(80);

  await draw(page, SEVEN);
  await expect.poll(() => page.textContent("#guess"), PATIENTLY).toBe("7");
  // The first digit of MNIST's test set is a seven too.
  await button(page, "Clear").press("Enter");
  await expect.poll(() => page.textContent("#guess")).toBe("?");
  await button(page, "Test digit").press("Enter");
  await expect.poll(() => page.textContent("#guess"), PATIENTLY).toBe("7");
  expect(await page.locator("#scores").ariaSnapshot()).toMatch(/7 ?: \d\d+\.\d%/);

  const one = (bottom: number) => [
    [0.5, 0.3],
    [0.5, bottom],
  ];
  await draw(page, one(1));
  await expect.poll(() => page.textContent("#guess"), PATIENTLY).toBe("1");
  const expected = await probabilities(page);
  await draw(page, one(1.8));
  await expectProbabilities(page, expected);

  for (const name of ["WebAssembly", "WebGPU", "WebAssembly"]) {
    await button(page, name).click();
    await page.getByRole("button", { name, pressed: true }).waitFor();
    await draw(page, one(1));
    await expectProbabilities(page, expected);
  }

  const [download] = await Promise.all([page.waitForEvent("download"), button(page, "Download").click()]);
  const file = join(temporaryFolder(), download.suggestedFilename());
  await download.saveAs(file);
  await visit(page);
  await page.setInputFiles("#files", file);
  await page.getByText("The guesses are those of digits.keras").waitFor();
  await draw(page, one(1));
  await expectProbabilities(page, expected);
  expect(await page.textContent("#structure")).toMatch(/\(Conv2D\).*Total params: 34,826/s);
  await button(page, "Time it").click();
  await page.getByText("ms a run on [1, 28, 28, 1]").waitFor();
  await screenshot(page, "digits");
});

test("without an adapter, WebGPU is refused and the page goes on working", async () => {
  const page = await newPage(browser);
  await page.addInitScript("navigator.gpu.requestAdapter = async () => null");
  await visit(page, "?backend=webgpu");
  await button(page, "WebGPU").click();
  await page.getByText("WebAssembly runs instead").waitFor();
  expect(await button(page, "WebAssembly").getAttribute("aria-pressed")).toBe("true");
  await draw(page, SEVEN);
  await expect.poll(() => page.textContent("#guess"), PATIENTLY).toMatch(/\d/);
});

test("a run that fails or is stopped before its first step leaves the model untrained", async () => {
  const page = await visit(await newPage(browser));
  const expectUntrained = async (status: string): Promise<void> => {
    await page.getByText(status).waitFor();
    expect(await button(page, "Download").isDisabled()).toBe(true);
    expect(await page.textContent("#trial-status")).toMatch(/random until/);
  };
  await page.route("**/train-*", (route) => route.fulfill({ status: 500 }));
  await button(page, "Train").click();
  await expectUntrained("answered 500");

  await page.route("**/train-*", () => {});
  await button(page, "Train").click();
  await page.getByLabel("Epochs").fill("0");
  await button(page, "Stop").click();
  await expectUntrained("Stopped before the first step");
});

test("opened models take a text, a picture or numbers", async () => {
  const page = await visit(await newPage(browser));
  const answer = page.locator("article output").first();
  const open = async (path: string, name: string): Promise<void> => {
    await drop(page, path);
    await page.getByRole("heading", { name, exact: true }).waitFor();
  };

  const words = new layers.TextVectorization({ vocabulary: ["good", "bad"], outputMode: "count" });
  await open(await saved(new Sequential([Input([1], { dtype: "string" }), words]), "words.keras"), "words.keras");
  await page.getByLabel("A text for").fill("Bad, bad and good");
  await button(page, "Run").click();
  await answer.getByText("1, 1, 2", { exact: true }).waitFor();
  await answer.getByText("Highest: #2 (2)").waitFor();

  const picture = join(temporaryFolder(), "orange.png");
  const pixels = tf.broadcastTo(tf.tensor([255, 102, 0], { dtype: "uint8" }), [5, 7, 3]);
  writeFileSync(picture, (await tf.image.encodePng(pixels).bytes())[0]);
  const average = new Sequential([Input([8, 8, 3]), new layers.GlobalAveragePooling2D()]);
  await open(await saved(average, "average.keras"), "average.keras");
  await page.getByLabel("A picture for").setInputFiles(picture);
  await button(page, "Run").click();
  await answer.getByText("1, 0.4, 0", { exact: true }).waitFor();

  const lite = join(root, "test/fixtures/tflite/classifier.tflite");
  const model = await tf.loadModel(lite);
  const [{ inputs, outputs }] = Object.values(model.signatures);
  const fed = tf.broadcastTo(tf.tensor([255, 102, 0], { dtype: "uint8" }), [1, 8, 8, 3]);
  const [scores] = Object.values(await model.run({ [Object.keys(inputs)[0]]: fed }));
  const { scale, zeroPoint } = Object.values(outputs)[0].quantization!;
  await open(lite, "classifier.tflite");
  expect(await page.textContent("#structure")).toMatch(/Total params: [1-9].*CONV_2D/s);
  await drop(page, picture);
  await page.getByText("ms on [1, 8, 8, 3]").waitFor();
  expect(Number.parseFloat((await answer.textContent())!)).toBeCloseTo(
    scale * (Number(scores.dataSync()[0]) - zeroPoint),
    3,
  );
  await screenshot(page, "lite");

  const folder = join(temporaryFolder(), "doubler");
  const double = tf.function((x: tf.Tensor) => ({ [MARKUP]: tf.add(x, x) }), {
    inputSignature: [new tf.TensorSpec([null, 3], "float32", LONG_NAME)],
  });
  await tf.savedModel.save({ double }, folder, { signatures: { serving_default: double, [MARKUP]: double } });
  await open(folder, "doubler");
  await page.getByRole("heading", { name: MARKUP }).waitFor();
  expect(await page.locator("img").count()).toBe(0);
  for (const [numbers, result] of [
    ["1 2", "takes a multiple of 3 numbers, but got 2"],
    ["1, 2, 3.5", "2, 4, 7"],
  ]) {
    await page.getByLabel("Numbers for").first().fill(numbers);
    await button(page, "Run").click();
    await page.getByText(result).waitFor();
  }

  for (const [width, colorScheme] of [
    [1280, "light"],
    [360, "dark"],
  ] as const) {
    await page.setViewportSize({ width, height: 800 });
    await page.emulateMedia({ colorScheme });
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(width);
    expect((await page.getByText(LONG_NAME, { exact: true }).first().boundingBox())!.height).toBeLessThan(24);
    await screenshot(page, String(width));
  }
});

test("a wrong pick leaves the open model, and a slow earlier pick does not replace a later one", async () => {
  const page = await newPage(browser);
  // Reading the slow file waits until the test lets it go on.
  await page.addInitScript(`
    const gate = new Promise((resolve) => (window.release = resolve));
    const { slice, arrayBuffer } = Blob.prototype;
    Blob.prototype.slice = function (...range) { return Object.assign(slice.apply(this, range), { name: this.name }); };
    Blob.prototype.arrayBuffer = async function () {
      if (this.name === "slow.keras") await ((window.isHeld = true), gate);
      return arrayBuffer.call(this);
    };`);
  await visit(page);
  const model = new Sequential([Input([1]), new layers.Dense(1)]);
  await page.setInputFiles("#files", await saved(model, "slow.keras"));
  await page.waitForFunction("window.isHeld");
  await page.setInputFiles("#files", await saved(model, "quick.keras"));
  await page.getByRole("heading", { name: "quick.keras" }).waitFor();
  await page.evaluate("release()");

  const wrong = join(temporaryFolder(), "notes.keras");
  writeFileSync(wrong, "not a model");
  await page.setInputFiles("#files", wrong);
  await page.locator("#model-status.error").waitFor();
  expect(await page.textContent("#model-status")).toMatch(/^notes\.keras/);
  await button(page, "Time it").click();
  await page.getByText("ms a run on [1, 1]").waitFor();
  expect(await page.textContent("#model-name")).toBe("quick.keras");
});
