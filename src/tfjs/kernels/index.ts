// The kernels, by TF.js's names. Those that only change a shape share their input's data, and are in ../backend.ts.

import { arrayKernels } from "./arrays.ts";
import { imageKernels, immediateImageKernels } from "./images.ts";
import { otherImmediateKernels } from "./immediate.ts";
import type { Kernels } from "./kernel.ts";
import { mathKernels } from "./math.ts";
import { networkKernels } from "./networks.ts";

export const recordedKernels: Kernels = { ...mathKernels, ...arrayKernels, ...networkKernels, ...imageKernels };
export const immediateKernels: Kernels = { ...immediateImageKernels, ...otherImmediateKernels };
