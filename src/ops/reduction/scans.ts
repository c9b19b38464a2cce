// Running totals along an axis.

import type { Value } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import { type DType, finiteRange, floatTypes, indexTypes, numericOrQuantizedTypes } from "../../core/dtypes.ts";
import { scalarOf } from "../../core/elements.ts";
import { normalizeAxis, type PartialShape, withRankAtLeast } from "../../core/shape.ts";
import type { HostTensor, Tensor, TensorInfo } from "../../core/tensor.ts";
import { add, mul, neg, sub } from "../compose.ts";
import { defineOp } from "../define.ts";
import { knownScalar } from "../inference.ts";
import { Greater } from "../math/comparison.ts";
import { DivNoNan } from "../math/division.ts";
import { Exp, Log } from "../math/exponential.ts";
import { SelectV2 } from "../math/selection.ts";
import { type ScanDirection, type ScanOp, scan } from "./scan-kernel.ts";

type Inputs<T> = Readonly<Record<"x" | "axis", T>>;

/** The parts of a scan's definition other than its gradient. */
function scanBy(op: ScanOp, types: readonly DType[]) {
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
    constantInputs: ["axis"],
    lower: ({ x, axis }: { x: Value; axis: HostTensor }, direction: ScanDirection): Value =>
      scan(op, x, normalizeAxis(scalarOf(axis), x.rank), direction),
  } as const;
}

/** The direction in which a scan's gradient flows. */
const backwards = ({ exclusive, reverse }: ScanDirection): ScanDirection => ({ exclusive, reverse: !reverse });

export const Cumsum = defineOp("Cumsum", {
  ...scanBy("add", numericOrQuantizedTypes),
  gradient: { saves: ["axis"], x: (upstream, { axis }, attrs) => Cumsum({ x: upstream, axis }, backwards(attrs)) },
});

export const Cumprod = defineOp("Cumprod", {
  ...scanBy("mul", numericOrQuantizedTypes),
  gradient: {
    saves: ["x", "axis", "out"],
    // As in TensorFlow, an element that is zero gets a gradient of zero.
    x: (upstream, { x, axis, out }, attrs) =>
      DivNoNan({ x: Cumsum({ x: mul(out, upstream), axis }, backwards(attrs)), y: x }),
  },
});

export const CumulativeLogsumexp = defineOp("CumulativeLogsumexp", {
  ...scanBy("logAddExp", floatTypes),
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
