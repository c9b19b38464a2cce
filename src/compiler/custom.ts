// Algorithms that are not maps, reductions or products, such as a sort. Each brings its own kernel, as a custom call does in XLA.

import type { DType } from "../core/dtypes.ts";
import type { Dims, Shape } from "../core/shape.ts";
import type { Size } from "../core/size.ts";
import type { HostTensor } from "../core/tensor.ts";
import { BLOCK_BYTES, type KernelBuilder } from "./ir/builder.ts";
import type { Int } from "./ir/instructions.ts";
import type { Target } from "./ir/target.ts";
import { make, type Value } from "./value.ts";

export interface CustomLaunch {
  readonly parameters: Record<string, Size>;
  readonly units: Size;
  /** A rough count of cycles. */
  readonly work: Size;
  /** The size of the buffer `workspace`, which lasts for one launch and which all threads share. */
  readonly workspaceBytes?: Size;
}

/** Running totals along the middle axis of `[outer, length, inner]`. */
export interface Scan {
  readonly op: "add" | "mul";
  readonly exclusive: boolean;
  readonly reverse: boolean;
}

/** The result's bits must not depend on how threads share the units. */
export interface CustomKernel {
  /** Identifies the kernel, so it must spell out everything that `emit` and `interpret` depend on. */
  readonly name: string;
  /** The same result in plain JavaScript, for tiny tensors and as the reference. */
  interpret(sources: readonly HostTensor[], shape: Shape): HostTensor;
  /** Left out for a dtype that has no vector code. The buffers `source0`, `source1`, ... and `result` are dense. */
  readonly emit?: (k: KernelBuilder) => void;
  launch(sources: readonly Value[], result: Value, target: Target): CustomLaunch;
  /** Says that it is a scan, for which GPUs have a kernel of their own. */
  readonly scan?: Scan;
}

export const custom = (kernel: CustomKernel, sources: readonly Value[], dtype: DType, shape: Dims): Value =>
  make({ kind: "custom", kernel }, sources, dtype, shape);

/** Each unit has its own part of the workspace, so their number is bounded. */
const MAX_ROW_UNITS = 64;

/** The launch of a kernel that uses `eachRow`. The cycles and the workspace are those of one row. */
export function shareRows(
  rows: number,
  cycles: number,
  parameters: CustomLaunch["parameters"],
  workspaceBytes: number,
): CustomLaunch {
  const rowsPerUnit = Math.ceil(rows / MAX_ROW_UNITS);
  const [units, workspaceBlocks] = [Math.ceil(rows / rowsPerUnit), Math.ceil(workspaceBytes / BLOCK_BYTES) || 1];
  return {
    parameters: { ...parameters, rows, rowsPerUnit, workspaceBlocks },
    units,
    work: rows * cycles,
    workspaceBytes: units * workspaceBlocks * BLOCK_BYTES,
  };
}

/** Runs `body` for each independent problem, with the address of workspace that no other thread uses. */
export function eachRow(k: KernelBuilder, body: (row: Int, workspace: Int) => void): void {
  const perUnit = k.parameter("rowsPerUnit");
  const workspace = k.add(
    k.buffer("workspace"),
    k.mul(k.mul(k.firstUnit, k.parameter("workspaceBlocks")), BLOCK_BYTES),
  );
  const end = k.min(k.mul(k.endUnit, perUnit), k.parameter("rows"));
  k.range(k.mul(k.firstUnit, perUnit), end, 1, (row) => body(row, workspace));
}
