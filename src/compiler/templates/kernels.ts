import { cacheMeter } from "../../core/built-in-metrics.ts";
import { LruCache } from "../../core/lru.ts";
import type { CustomKernel } from "../custom.ts";
import { KernelBuilder } from "../ir/builder.ts";
import type { Kernel } from "../ir/instructions.ts";
import type { Target } from "../ir/target.ts";
import { emitGemm, type GemmSpec } from "./gemm.ts";
import { emitLoops, type LoopsSpec } from "./loops.ts";
import { emitPhilox, type PhiloxSpec } from "./philox.ts";
import { emitGather, emitScatter, type GatherSpec, type ScatterSpec } from "./rows.ts";
import { emitRowwise, type RowwiseSpec } from "./rowwise.ts";
import { emitTransform, type TransformSpec } from "./transform.ts";

interface CustomSpec {
  readonly template: "custom";
  readonly name: string;
  readonly emit: CustomKernel["emit"];
}

/** All that a kernel's code depends on. Sizes and strides are parameters, so one kernel serves every shape. */
export type KernelSpec =
  LoopsSpec | GemmSpec | RowwiseSpec | GatherSpec | ScatterSpec | TransformSpec | PhiloxSpec | CustomSpec;

const kernels = new LruCache<string, Kernel>(1024, cacheMeter("kernel"));

function build(spec: KernelSpec, target: Target): Kernel {
  const k = new KernelBuilder(target);
  if (spec.template === "loops") emitLoops(k, spec);
  else if (spec.template === "gemm") emitGemm(k, spec);
  else if (spec.template === "rowwise") emitRowwise(k, spec);
  else if (spec.template === "gather") emitGather(k, spec);
  else if (spec.template === "scatter") emitScatter(k, spec);
  else if (spec.template === "transform") emitTransform(k, spec);
  else if (spec.template === "custom") spec.emit?.(k);
  else emitPhilox(k);
  return k.finish();
}

/** A kernel's instructions are thousands of objects that slow garbage collection, so they are dropped once emitted. */
function releasable(spec: KernelSpec, target: Target): Kernel {
  let built: Kernel | undefined = build(spec, target);
  const current = (): Kernel => {
    built ??= build(spec, target);
    return built;
  };
  return {
    parameters: built.parameters,
    get body() {
      return current().body;
    },
    get registers() {
      return current().registers;
    },
    release() {
      built = undefined;
    },
  };
}

export function kernelFor(spec: KernelSpec, target: Target): Kernel {
  const key = target.name + JSON.stringify(spec);
  return kernels.get(key) ?? kernels.set(key, releasable(spec, target));
}
