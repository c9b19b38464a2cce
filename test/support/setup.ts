import { setImmediate } from "node:timers/promises";
import { afterEach } from "vitest";
import * as tf from "../../src/index.ts";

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
