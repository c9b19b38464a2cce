import { unavailable } from "../../core/errors.ts";
import type * as node from "./access.node.ts";

export const findWebGpu: typeof node.findWebGpu = async () => {
  if (navigator.gpu) return navigator.gpu;
  throw unavailable(
    "The webgpu back end cannot start: this browser has no WebGPU, or the page is not served over HTTPS or from localhost.",
  );
};
