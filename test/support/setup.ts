import { afterEach } from "vitest";
import * as tf from "../../src/index.ts";

afterEach(() => {
  tf.config.backend = undefined;
  tf.config.threads = undefined;
  tf.config.deviceCount = 1;
  tf.config.softPlacement = true;
});
