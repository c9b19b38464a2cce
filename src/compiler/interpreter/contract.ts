// Contractions in plain JavaScript. They read through views, so a convolution's windows are never copied.

import { isFloat } from "../../core/dtypes.ts";
import { fromNumbers, numbersOf } from "../../core/elements.ts";
import type { HostTensor } from "../../core/tensor.ts";
import type { Value } from "../value.ts";
import { axesOf, positionsOf, type View } from "../view.ts";
import { fromItems, itemsOf, scalarFunction } from "./elementwise.ts";

/** The offsets of a view's batch, and of its two other groups of axes. */
function offsetsOf(view: View, batchRank: number, lastRank: number): Int32Array[] {
  const split = view.shape.length - lastRank;
  return [
    { ...axesOf(view, 0, batchRank), offset: view.offset },
    axesOf(view, batchRank, split),
    axesOf(view, split),
  ].map(positionsOf);
}

export function contractViews(
  result: Value,
  batchRank: number,
  depthRank: number,
  a: HostTensor,
  aView: View,
  b: HostTensor,
  bView: View,
): HostTensor {
  const [aBatches, rows, aDepths] = offsetsOf(aView, batchRank, depthRank);
  const [bBatches, bDepths, columns] = offsetsOf(bView, batchRank, 1);
  const eachRow = (visit: (aStart: number, bStart: number, resultStart: number) => void): void => {
    for (const [batch, aStart] of aBatches.entries()) {
      for (const [row, offset] of rows.entries())
        visit(aStart + offset, bBatches[batch], (batch * rows.length + row) * columns.length);
    }
  };

  if (isFloat(result.dtype)) {
    const [left, right] = [a, b].map((tensor) => Float64Array.from(numbersOf(tensor)));
    const sums = new Float64Array(result.size);
    eachRow((aStart, bStart, at) => {
      for (let k = 0; k < aDepths.length; k++) {
        const factor = left[aStart + aDepths[k]];
        const from = bStart + bDepths[k];
        for (let n = 0; n < columns.length; n++) sums[at + n] += factor * right[from + columns[n]];
      }
    });
    return fromNumbers(result.dtype, result.shape, sums);
  }

  const [left, right] = [itemsOf(a), itemsOf(b)];
  const [add, mul] = [scalarFunction("add", result.dtype), scalarFunction("mul", result.dtype)];
  return fromItems(result.dtype, result.shape, (items) =>
    eachRow((aStart, bStart, at) => {
      for (let n = 0; n < columns.length; n++) {
        let sum: unknown;
        for (let k = 0; k < aDepths.length; k++) {
          const product = mul(left[aStart + aDepths[k]], right[bStart + bDepths[k] + columns[n]]);
          sum = k === 0 ? product : add(sum, product);
        }
        items[at + n] = sum;
      }
    }),
  );
}
