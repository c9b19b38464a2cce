// Operators that look up rows of a table.

import { fromValues } from "../../../core/create.ts";
import { blank } from "../../../core/elements.ts";
import type { Tensor } from "../../../core/tensor.ts";
import { Bitcast } from "../../../ops/array/identities.ts";
import { ConcatV2 } from "../../../ops/array/joins.ts";
import { Shape } from "../../../ops/array/shapes.ts";
import { Slice, StridedSlice } from "../../../ops/array/slices.ts";
import { mul, reshape, sub } from "../../../ops/compose.ts";
import { GatherV2 } from "../../../ops/indexing/gather.ts";
import { LowerBound } from "../../../ops/indexing/positions.ts";
import { ScatterNd } from "../../../ops/indexing/scatter.ts";
import { Square } from "../../../ops/math/arithmetic.ts";
import { Equal } from "../../../ops/math/comparison.ts";
import { DivNoNan } from "../../../ops/math/division.ts";
import { Sqrt } from "../../../ops/math/exponential.ts";
import { Minimum, SelectV2 } from "../../../ops/math/selection.ts";
import { cast, isQuantized } from "../quantization.ts";
import { type OperatorSite, type OperatorTable, sizesOf } from "../site.ts";

/** Gives a vector the rank of a table, so that it has one value for each row. */
const perRow = (x: Tensor, rank: number): Tensor => reshape(x, [-1, ...Array<number>(rank - 1).fill(1)]);

const withoutLastColumn = (input: Tensor): Tensor =>
  StridedSlice({ input, begin: [0, 0], end: [0, -1], strides: [1, 1] }, { ellipsis_mask: 1 });

/** Combines the rows whose sparse indices differ only in their last entry. */
function combineRows(site: OperatorSite): Tensor {
  const [ids, sparseIndices, denseShape, weights, table] = site.inputs;
  const { combiner } = site.options("EmbeddingLookupSparse");
  const factors = perRow(weights, site.rank(4));
  const totalOf = (updates: Tensor): Tensor => {
    const rowShape = Slice({ input: Shape({ input: updates }), begin: [1], size: [-1] });
    const shape = ConcatV2({ values: [withoutLastColumn(denseShape), rowShape], axis: 0 });
    return ScatterNd({ indices: withoutLastColumn(sparseIndices), updates, shape });
  };
  const total = totalOf(mul(GatherV2({ params: table, indices: ids, axis: 0 }), factors));
  if (combiner === "SUM") return total;
  return DivNoNan({
    x: total,
    y: combiner === "MEAN" ? totalOf(factors) : Sqrt({ x: totalOf(Square({ x: factors })) }),
  });
}

export const LOOKUP_OPERATORS: OperatorTable = {
  EMBEDDING_LOOKUP(site) {
    const [indices, table, info] = [site.input(0), site.input(1), site.info(1)];
    const rowsOf = (params: Tensor): Tensor => GatherV2({ params, indices, axis: 0 });
    if (!isQuantized(info) || site.output.dtype === info.dtype) return cast(rowsOf(table), site.output.dtype);
    const { scales, axis, blockSize } = info.quantization;
    if (axis !== 0 || blockSize) return rowsOf(site.real(1));
    // TFLite takes a table as signed and symmetric, whatever it declares.
    const rows = cast(
      Bitcast({ input: rowsOf(table) }, { type: info.dtype === "uint8" ? "int8" : info.dtype }),
      "float32",
    );
    if (scales.length === 1) return mul(rows, scales[0]);
    return mul(
      rows,
      rowsOf(
        fromValues(
          scales,
          "float32",
          info.shape.map((size, i) => (i === 0 ? size : 1)),
        ),
      ),
    );
  },
  EMBEDDING_LOOKUP_SPARSE: combineRows,
  HASHTABLE_LOOKUP(site) {
    const [wanted, keys, table] = site.inputs;
    const found = LowerBound({ sorted_inputs: reshape(keys, [1, -1]), values: reshape(wanted, [1, -1]) });
    const indices = Minimum({ x: reshape(found, [-1]), y: sub(sizesOf(keys, 0), 1) });
    const [nearest, rows] = [keys, table].map((params) => GatherV2({ params, indices, axis: 0 }));
    const hits = Equal({ x: nearest, y: wanted });
    return [
      SelectV2({ condition: perRow(hits, site.rank(2)), t: rows, e: blank(table.dtype, []) }),
      cast(hits, "uint8"),
    ];
  },
};
