import { setImmediate } from "node:timers/promises";
import { afterEach } from "vitest";
import { kernelHooks } from "../../src/compiler/ir/builder.ts";
import { verifyKernel } from "../../src/compiler/ir/verify.ts";
import * as tf from "../../src/index.ts";

kernelHooks.afterPhase = verifyKernel;

afterEach(async () => {
  tf.config.backend = undefined;
  tf.config.threads = undefined;
  tf.config.synchronousExecution = true;
  // Vitest gives up on a worker whose event loop has not turned for a minute.
  await setImmediate();
  tf.config.deviceCount = 1;
  tf.config.softPlacement = true;
  tf.random.setSeed(null);
});
