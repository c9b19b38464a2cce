import { afterEach } from "vitest";
import * as tf from "../../src/index.ts";

afterEach(() => {
  tf.config.backend = undefined;
  tf.config.threads = undefined;
});
