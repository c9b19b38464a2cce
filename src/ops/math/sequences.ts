// Evenly spaced numbers.

import { iota } from "../../compiler/builders.ts";
import { constantOf, isKnown, type SizedInfo, sizedInfoOf, tensorOf } from "../../compiler/sized-info.ts";
import { select } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import { floatTypes, indexTypes, isFloat, isHalf, signedTypes } from "../../core/dtypes.ts";
import { fromNumbers, scalarOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { UNKNOWN, withRank } from "../../core/shape.ts";
import { atMost, ceilDiv, equals, lessThan, minus, type Size } from "../../core/size.ts";
import type { HostTensor } from "../../core/tensor.ts";
import { partsOf } from "../array/inference.ts";
import { defineOp } from "../define.ts";
import { knownScalar } from "../inference.ts";

/** How many steps of `delta` it takes to reach `limit`. Floats are rounded as the dtype rounds them. */
function countSteps(start: HostTensor, limit: HostTensor, delta: HostTensor): number {
  if (isFloat(start.dtype)) {
    const round = (x: number): number => scalarOf(fromNumbers(start.dtype, [], [x]));
    return Math.ceil(round(round(scalarOf(limit) - scalarOf(start)) / scalarOf(delta)));
  }
  const [from, to, step] = [start, limit, delta].map(({ storage }) => BigInt(storage[0] as number | bigint));
  return Number((to - from + step - (step > 0n ? 1n : -1n)) / step);
}

function rangeLength(start: HostTensor, limit: HostTensor, delta: HostTensor): number {
  const [from, to, step] = [start, limit, delta].map((tensor) => tensor.elementAt(0) as number | bigint);
  if (Number(step) === 0) throw invalidArgument("delta must not be zero.");
  if (!(step > 0 ? from <= to : from >= to)) {
    throw invalidArgument(`steps of ${step} do not lead from the start, ${from}, to the limit, ${to}.`);
  }
  const count = Math.abs(countSteps(start, limit, delta));
  if (!(count < 2 ** 63)) throw invalidArgument(`there are too many steps of ${step} from ${from} to ${to}.`);
  return count;
}

/** The length of a range whose ends are known as sizes. One that is not plainly valid is worked out for each size. */
function symbolicLength(...bounds: SizedInfo[]): Size {
  if (!bounds.every(isKnown)) return UNKNOWN;
  const [from, to, step] = bounds.map((info) => partsOf(info)?.[0] ?? null);
  if (from !== null && to !== null && step !== null && lessThan(0, step) && atMost(from, to))
    return ceilDiv(minus(to, from), step);
  const [start, limit, delta] = bounds.map(tensorOf);
  return rangeLength(start, limit, delta);
}

export const Range = defineOp("Range", {
  inputs: { start: "Tidx", limit: "Tidx", delta: "Tidx" },
  outputs: { output: "Tidx" },
  attrs: { Tidx: attr.type([...floatTypes, ...signedTypes, "uint16", "uint32"], "int32") },
  symbolic: true,
  shape(inputs) {
    for (const [name, { shape }] of Object.entries(inputs)) {
      // TensorFlow accepts a vector of one element as a scalar.
      if (shape?.length !== 1 || !equals(shape[0], 1)) withRank(shape, 0, name);
    }
    const { start, limit, delta } = inputs;
    if (start.value && limit.value && delta.value) return [rangeLength(start.value, limit.value, delta.value)];
    return [symbolicLength(start, limit, delta)];
  },
  constantInputs: ["start", "limit", "delta"],
  lower({ start, delta }, { Tidx }, { dims }) {
    const dtype = isHalf(Tidx) ? "float32" : Tidx;
    const [first, step] = [start, delta].map((tensor) => constantOf(sizedInfoOf(tensor)).cast(dtype));
    return iota(dims).cast(dtype).mul(step).add(first);
  },
  gradient: null,
});

export const LinSpace = defineOp("LinSpace", {
  inputs: { start: "T", stop: "T", num: "Tidx" },
  outputs: { output: "T" },
  attrs: { T: attr.type(floatTypes), Tidx: attr.type(indexTypes, "int32") },
  shape({ start, stop, num }) {
    withRank(start.shape, 0, "start");
    withRank(stop.shape, 0, "stop");
    const count = knownScalar(num, "num");
    if (count !== undefined && count <= 0) throw invalidArgument(`num must be positive, but is ${count}.`);
    return [count ?? UNKNOWN];
  },
  constantInputs: ["num"],
  lower({ start, stop }, _, { dims }) {
    const [index, last] = [iota(dims), minus(dims[0], 1)];
    const between = start.add(stop.sub(start).div(last).mul(index.cast(start.dtype)));
    return select(index.eq(0), start, select(index.eq(last), stop, between));
  },
  gradient: null,
});
