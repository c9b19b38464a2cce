// The eager ops that are timed. tensorflow/ops.py makes the same inputs from the same file.

import list from "./ops.json" with { type: "json" };

/**
 * A literal, a list of tensors, or a tensor such as `int32[64,128]<5000`, whose values are spread from 0 to the bound,
 * or else to 1. A scalar is 0.5. `+diagonal` makes a matrix well conditioned.
 */
export type OpInput = string | number | readonly OpInput[];

export interface OpCase {
  readonly op: string;
  readonly inputs: readonly OpInput[];
  readonly attrs?: Readonly<Record<string, string | boolean | number[] | undefined>>;
  /** Contenders cannot agree on its answer. */
  readonly isRandom?: boolean;
}

export const OP_CASES = list as readonly OpCase[];

/** Values in 0..1 that look random. */
export function noise(count: number, salt: number): Float32Array {
  return new Float32Array(count).map((_, i) => {
    let bits = Math.imul(i + 1_000_003 * (salt + 1), 0x9e3779b1);
    for (const factor of [0x85ebca6b, 0xc2b2ae35]) bits = Math.imul(bits ^ (bits >>> 15), factor);
    return (bits >>> 8) / 2 ** 24;
  });
}

export function valuesOf(input: string, salt: number): { dtype: string; shape: number[]; values: Float32Array } {
  const [, dtype, sizes, bound = "1", diagonal] = /^(\w+)(\[.*\])(?:<(\d+))?(\+diagonal)?$/.exec(input) as string[];
  const shape = JSON.parse(sizes) as number[];
  if (shape.length === 0) return { dtype, shape, values: Float32Array.of(0.5) };
  const count = shape.reduce((a, b) => a * b);
  const values = noise(count, salt).map((x) => (dtype === "bool" ? Number(x < 0.5) : x * Number(bound)));
  if (diagonal) for (let i = 0; i < count; i += shape[0] + 1) values[i] += shape[0];
  return { dtype, shape, values };
}
