// Opens a trace in Perfetto's own interface, whose files are in the folder that TENSORLOOM_PERFETTO names.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { preview } from "vite";
import { expect, onTestFinished, test } from "vitest";
import * as tf from "../../src/index.ts";
import { launchChromium } from "../support/browser.ts";
import { temporaryFolder } from "../support/process.ts";

const FAULTS = "select sum(value) from stats where severity != 'info'";
const QUERY = `select name, count(*) as calls, sum(dur) as time, max(depth) as depth, (${FAULTS}) as faults from slice group by name`;

test("Perfetto opens a trace, and finds every kernel with its calls and its time", async () => {
  const outDir = process.env.TENSORLOOM_PERFETTO;
  if (!outDir) throw new Error("Set TENSORLOOM_PERFETTO to a folder with a build of Perfetto's interface.");

  const x = tf.random.normal([1024, 1024]);
  const model = new tf.keras.Sequential([
    tf.keras.Input([1024]),
    new tf.keras.layers.Dense(1024, { activation: "softmax" }),
  ]);
  await tf.ready();
  tf.profiler.start();
  // Awaited kernels are timed on a worker, and the others on this thread.
  for (let i = 0; i < 3; i++)
    tf.sort(tf.reduceSum((await model.predict(x, { batchSize: 1024 })) as tf.Tensor, { axis: 0 }));
  const profile = tf.profiler.stop();
  const file = join(temporaryFolder(), "trace.json");
  writeFileSync(file, profile.trace());

  const server = await preview({
    configFile: false,
    logLevel: "error",
    build: { outDir },
    preview: { host: "127.0.0.1", port: 0 },
  });
  const browser = await launchChromium();
  onTestFinished(async () => void (await Promise.all([browser.close(), server.close()])));
  const [origin] = server.resolvedUrls!.local;
  const context = await browser.newContext({ serviceWorkers: "block", viewport: { width: 1400, height: 700 } });
  // The interface would look for its makers' servers, and for a helper on this machine.
  await context.route(
    ({ href }) => !href.startsWith(origin),
    (route) => route.abort(),
  );
  const page = await context.newPage();
  await page.goto(origin);
  await page.locator("input.trace_file").setInputFiles(file);
  await page.waitForFunction("window.globals?.state.engine?.ready");

  await page.locator(".omnibox input").fill(":");
  const box = page.locator(".omnibox.query-mode input");
  await box.fill(QUERY);
  // The page takes up what was typed when it next draws.
  await page.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))");
  await box.press("Enter");
  const rows = page.locator(".pf-query-table tbody tr");
  await rows.first().waitFor();
  const found = await Promise.all((await rows.all()).map((row) => row.locator("td").allTextContents()));
  expect(found).toHaveLength(profile.kernels.length);
  for (const [name, calls, nanoseconds, depth, faults] of found) {
    const kernel = profile.kernels.find((known) => known.name === name)!;
    expect([calls, depth, faults].map(Number)).toEqual([kernel.calls, 0, 0]);
    expect(Number(nanoseconds) / 1e6).toBeCloseTo(kernel.milliseconds, 3);
  }
});
