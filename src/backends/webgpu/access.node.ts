import { missingPeer } from "../../core/peers.ts";

/** Dawn shuts down, and takes its devices with it, when this object is collected. */
let dawn: GPU | undefined;

export async function findWebGpu(): Promise<GPU> {
  const { create } = await import("webgpu").catch(missingPeer("webgpu", "The webgpu back end"));
  // Our kernels write shared memory before they read it, and compiling the code that clears it is slow.
  dawn ??= create(["enable-dawn-features=disable_workgroup_init"]);
  return dawn;
}
