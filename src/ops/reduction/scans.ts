// Running totals along an axis.
//
// These are kernels that go in order, as TensorFlow's do. A parallel scan regroups the terms: a running sum of
// probabilities could then decrease, and a product could overflow to NaN behind a zero.

import { fromItems, itemsOf, type ScalarFunction, scalarFunction } from "../../compiler/interpreter/elementwise.ts";
import { attr } from "../../core/attrs.ts";
import { fromValues } from "../../core/create.ts";
import { type DType, finiteRange, floatTypes, indexTypes, numericOrQuantizedTypes } from "../../core/dtypes.ts";
import { scalarOf } from "../../core/elements.ts";
import { normalizeAxis, type PartialShape, sizeOf, withRankAtLeast } from "../../core/shape.ts";
import type { HostTensor, Tensor, TensorInfo } from "../../core/tensor.ts";
import { add, mul, neg, sub } from "../compose.ts";
import { defineOp } from "../define.ts";
import { knownScalar } from "../inference.ts";
import { Greater } from "../math/comparison.ts";
import { DivNoNan } from "../math/division.ts";
import { Exp, Log } from "../math/exponential.ts";
import { SelectV2 } from "../math/selection.ts";

type Inputs<T> = Readonly<Record<"x" | "axis", T>>;

interface Direction {
  readonly exclusive: boolean;
  readonly reverse: boolean;
}

function accumulate(
  { x, axis }: Inputs<HostTensor>,
  { exclusive, reverse }: Direction,
  identity: number,
  combine: ScalarFunction,
): HostTensor {
  if (x.size === 0) return x;
  const along = normalizeAxis(scalarOf(axis), x.rank);
  const [length, inner] = [x.dims[along], sizeOf(x.dims.slice(along + 1))];
  const [terms, start] = [itemsOf(x), itemsOf(fromValues(identity, x.dtype))[0]];
  const step = reverse ? -inner : inner;
  const lag = exclusive ? step : 0;
  return fromItems(x.dtype, x.dims, (totals) => {
    for (let block = 0; block < terms.length; block += length * inner) {
      let row = reverse ? block + (length - 1) * inner : block;
      for (let i = row; i < row + inner; i++) totals[i] = exclusive ? start : terms[i];
      for (let done = 1; done < length; done++) {
        row += step;
        for (let i = row; i < row + inner; i++) totals[i] = combine(totals[i - step], terms[i - lag]);
      }
    }
  });
}

/** The parts of a scan's definition other than its gradient. */
function scan(types: readonly DType[], identity: number, combinerFor: (dtype: DType) => ScalarFunction) {
  return {
    inputs: { x: "T", axis: "Tidx" },
    outputs: { out: "T" },
    attrs: {
      exclusive: attr.bool(false),
      reverse: attr.bool(false),
      T: attr.type(types),
      Tidx: attr.type(indexTypes, "int32"),
    },
    shape({ x, axis }: Inputs<TensorInfo>): PartialShape {
      const [shape, given] = [withRankAtLeast(x.shape, 1, "x"), knownScalar(axis, "axis")];
      if (shape && given !== undefined) normalizeAxis(given, shape.length);
      return shape;
    },
    kernel: (inputs: Inputs<HostTensor>, direction: Direction): HostTensor =>
      accumulate(inputs, direction, identity, combinerFor(inputs.x.dtype)),
  } as const;
}

/** The direction in which a scan's gradient flows. */
const backwards = ({ exclusive, reverse }: Direction): Direction => ({ exclusive, reverse: !reverse });

export const Cumsum = defineOp("Cumsum", {
  ...scan(numericOrQuantizedTypes, 0, (dtype) => scalarFunction("add", dtype)),
  gradient: { saves: ["axis"], x: (upstream, { axis }, attrs) => Cumsum({ x: upstream, axis }, backwards(attrs)) },
});

export const Cumprod = defineOp("Cumprod", {
  ...scan(numericOrQuantizedTypes, 1, (dtype) => scalarFunction("mul", dtype)),
  gradient: {
    saves: ["x", "axis", "out"],
    // As in TensorFlow, an element that is zero gets a gradient of zero.
    x: (upstream, { x, axis, out }, attrs) =>
      DivNoNan({ x: Cumsum({ x: mul(out, upstream), axis }, backwards(attrs)), y: x }),
  },
});

function logAddExp(a: number, b: number): number {
  const [low, high] = [Math.min(a, b), Math.max(a, b)];
  return high === Number.NEGATIVE_INFINITY ? high : high + Math.log1p(Math.exp(low - high));
}

export const CumulativeLogsumexp = defineOp("CumulativeLogsumexp", {
  ...scan(floatTypes, Number.NEGATIVE_INFINITY, () => logAddExp as ScalarFunction),
  gradient: {
    saves: ["x", "axis", "out"],
    x(upstream, { x, axis, out }, attrs) {
      // The sum is taken over logarithms, so the positive and negative parts go separately.
      const through = (part: Tensor): Tensor => {
        const logarithm = SelectV2({
          condition: Greater({ x: part, y: 0 }),
          t: Log({ x: part }),
          // The lowest finite value replaces log(0), since two infinities would cancel to NaN.
          e: finiteRange(x.dtype)[0],
        });
        return Exp({ x: add(CumulativeLogsumexp({ x: sub(logarithm, out), axis }, backwards(attrs)), x) });
      };
      return sub(through(upstream), through(neg(upstream)));
    },
  },
});
