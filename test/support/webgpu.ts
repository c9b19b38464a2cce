import { openGpu } from "../../src/backends/gpu.ts";
import type { WebGpu } from "../../src/backends/webgpu/index.ts";
import * as tf from "../../src/index.ts";

/** Makes `webgpu` the back end until the test ends. Without a GPU, set VK_ICD_FILENAMES as docs/webgpu.md says. */
export async function useGpu(): Promise<WebGpu> {
  tf.config.backend = "webgpu";
  await tf.ready();
  return (await openGpu()) as WebGpu;
}

/** The names of the kernels, placements and transfers that `body` leads to. */
export async function profiled(body: () => unknown): Promise<string[]> {
  tf.profiler.start();
  try {
    await body();
  } catch (error) {
    tf.profiler.stop();
    throw error;
  }
  return tf.profiler.stop().kernels.map(({ name }) => name);
}
