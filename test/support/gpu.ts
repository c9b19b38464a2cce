import type { GpuDevice } from "../../src/backends/gpu/device.ts";
import { openGpus } from "../../src/backends/gpu/open.ts";
import * as tf from "../../src/index.ts";

/** `cuda` runs on a stand-in for the driver. For `webgpu` without a GPU, set VK_ICD_FILENAMES as docs/gpu.md says. */
export const GPU_BACKENDS = ["webgpu", "cuda"] as const;

/** Makes it the back end until the test ends. */
export async function useGpu(name: (typeof GPU_BACKENDS)[number]): Promise<GpuDevice> {
  if (name === "cuda") await import("./cuda/driver.ts");
  tf.config.backend = name;
  await tf.ready();
  return (await openGpus(name))[0] as GpuDevice;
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
