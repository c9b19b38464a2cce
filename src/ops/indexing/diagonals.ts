// Ops that make, read and replace the diagonals of matrices.

import type { SizedInfo } from "../../compiler/sized-info.ts";
import { select, zeros } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import { indexTypes, inexactTypes } from "../../core/dtypes.ts";
import { blank, scalarOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import {
  formatShape,
  mergeShapes,
  type PartialShape,
  shapesCompatible,
  sizeOf,
  UNKNOWN,
  withRank,
  withRankAtLeast,
} from "../../core/shape.ts";
import { lessThan, minus, type Size } from "../../core/size.ts";
import type { TensorInfo } from "../../core/tensor.ts";
import { zerosLike } from "../compose.ts";
import { defineOp } from "../define.ts";
import { knownScalar } from "../inference.ts";
import {
  alignments,
  type Band,
  bandOf,
  type DiagonalAlignment,
  diagonalsOf,
  MAIN_DIAGONAL,
  pack,
  packedShape,
  unpack,
  unpackedShape,
} from "./band.ts";

export const Diag = defineOp("Diag", {
  inputs: { diagonal: "T" },
  outputs: { output: "T" },
  attrs: { T: attr.type([...inexactTypes, ...indexTypes]) },
  shape: ({ diagonal: { shape } }) => withRankAtLeast(shape, 1, "diagonal") && shape && [...shape, ...shape],
  movesOnly: true,
  lower({ diagonal }, { T }, { shapes }) {
    const onDiagonal = diagonalsOf([diagonal.size, diagonal.size]).eq(0);
    return select(onDiagonal, diagonal.reshape([diagonal.size]), zeros(T, [])).reshape(shapes);
  },
  gradient: { saves: [], diagonal: (upstream) => DiagPart({ input: upstream }) },
});

export const DiagPart = defineOp("DiagPart", {
  inputs: { input: "T" },
  outputs: { diagonal: "T" },
  attrs: { T: attr.type([...inexactTypes, ...indexTypes]) },
  shape({ input: { shape } }) {
    if (!shape) return null;
    if (shape.length % 2 !== 0) {
      throw invalidArgument(`input must have an even rank, but has shape ${formatShape(shape)}.`);
    }
    return mergeShapes(
      shape.slice(0, shape.length / 2),
      shape.slice(shape.length / 2),
      "the two halves of input's axes",
    );
  },
  movesOnly: true,
  lower: ({ input }, _, { shapes }) =>
    input.view({ shape: [sizeOf(shapes)], strides: [sizeOf(shapes) + 1], offset: 0 }).reshape(shapes),
  gradient: { saves: [], input: (upstream) => Diag({ diagonal: upstream }) },
});

export const MatrixBandPart = defineOp("MatrixBandPart", {
  batchInputs: ["input"],
  inputs: { input: "T", num_lower: "Tindex", num_upper: "Tindex" },
  outputs: { band: "T" },
  attrs: { T: attr.type(), Tindex: attr.type(indexTypes, "int64") },
  symbolic: true,
  shape({ input, num_lower, num_upper }) {
    const [rows, columns] = withRankAtLeast(input.shape, 2, "input")?.slice(-2) ?? [UNKNOWN, UNKNOWN];
    const check = (info: SizedInfo, name: string, limit: Size): void => {
      const count = knownScalar(info, name) ?? 0;
      if (limit !== UNKNOWN && lessThan(limit, count))
        throw invalidArgument(`${name} must be at most ${limit}, but is ${count}.`);
    };
    check(num_lower, "num_lower", rows);
    check(num_upper, "num_upper", columns);
    return input.shape;
  },
  constantInputs: ["num_lower", "num_upper"],
  movesOnly: true,
  lower({ input, num_lower, num_upper }, { T }) {
    const matrix = input.dims.slice(-2);
    // A negative count keeps the whole triangle.
    const [below, above] = [num_lower, num_upper]
      .map(scalarOf)
      .map((count, axis) => (count < 0 ? matrix[axis] : count));
    const diagonal = diagonalsOf(matrix);
    return select(diagonal.ge(minus(0, below)).and(diagonal.le(above)), input, zeros(T, []));
  },
  gradient: {
    saves: ["num_lower", "num_upper"],
    input: (upstream, { num_lower, num_upper }) => MatrixBandPart({ input: upstream, num_lower, num_upper }),
  },
});

function replacedShape(input: TensorInfo, diagonal: TensorInfo, band: Band | undefined): PartialShape {
  const expected = packedShape(input.shape, band);
  if (!shapesCompatible(withRankAtLeast(diagonal.shape, 1, "diagonal"), expected)) {
    throw invalidArgument(
      `diagonal must have shape ${formatShape(expected)} to fit input ${formatShape(input.shape)}, ` +
        `but has ${formatShape(diagonal.shape)}.`,
    );
  }
  return input.shape;
}

export const MatrixDiag = defineOp("MatrixDiag", {
  inputs: { diagonal: "T" },
  outputs: { output: "T" },
  attrs: { T: attr.type() },
  shape: ({ diagonal }) => unpackedShape(diagonal.shape, MAIN_DIAGONAL, [-1, -1]),
  movesOnly: true,
  lower: ({ diagonal }, { T }, { shapes }) => unpack(diagonal, MAIN_DIAGONAL, "LEFT_LEFT", zeros(T, shapes)),
  gradient: { saves: [], diagonal: (upstream) => MatrixDiagPart({ input: upstream }) },
});

export const MatrixDiagPart = defineOp("MatrixDiagPart", {
  inputs: { input: "T" },
  outputs: { diagonal: "T" },
  attrs: { T: attr.type() },
  shape: ({ input }) => packedShape(input.shape, MAIN_DIAGONAL),
  movesOnly: true,
  lower: ({ input }, { T }) => pack(input, MAIN_DIAGONAL, "LEFT_LEFT", zeros(T, [])),
  gradient: {
    saves: [],
    input: (upstream, { input }) => MatrixSetDiag({ input: zerosLike(input), diagonal: upstream }),
  },
});

export const MatrixSetDiag = defineOp("MatrixSetDiag", {
  inputs: { input: "T", diagonal: "T" },
  outputs: { output: "T" },
  attrs: { T: attr.type() },
  shape: ({ input, diagonal }) => replacedShape(input, diagonal, MAIN_DIAGONAL),
  movesOnly: true,
  lower: ({ input, diagonal }) => unpack(diagonal, MAIN_DIAGONAL, "LEFT_LEFT", input),
  gradient: {
    saves: [],
    input: (upstream, { diagonal }) => MatrixSetDiag({ input: upstream, diagonal: zerosLike(diagonal) }),
    diagonal: (upstream) => MatrixDiagPart({ input: upstream }),
  },
});

// The V2 ops are the V3 ops without `align`: they align every diagonal to the left.
const v2Attrs = { T: attr.type() };
const v3Attrs = { ...v2Attrs, align: attr.oneOf(alignments, "RIGHT_LEFT") };
const alignOf = (attrs: object): DiagonalAlignment => (attrs as { align?: DiagonalAlignment }).align ?? "LEFT_LEFT";

function defineDiag<A extends typeof v2Attrs>(name: string, attrs: A) {
  return defineOp(name, {
    inputs: { diagonal: "T", k: "int32", num_rows: "int32", num_cols: "int32", padding_value: "T" },
    outputs: { output: "T" },
    attrs,
    shape({ diagonal, k, num_rows, num_cols, padding_value }) {
      withRank(padding_value.shape, 0, "padding_value");
      return unpackedShape(diagonal.shape, bandOf(k), [
        knownScalar(num_rows, "num_rows"),
        knownScalar(num_cols, "num_cols"),
      ]);
    },
    constantInputs: ["k", "num_rows", "num_cols"],
    movesOnly: true,
    lower: ({ diagonal, k, padding_value }, given, { shapes }) =>
      unpack(diagonal, bandOf(k.info()) as Band, alignOf(given), padding_value.broadcastTo(shapes)),
    gradient: {
      saves: ["k"],
      diagonal: (upstream, { k }, given) =>
        MatrixDiagPartV3({ input: upstream, k, padding_value: blank(upstream.dtype, []) }, { align: alignOf(given) }),
    },
  });
}

function defineDiagPart<A extends typeof v2Attrs>(name: string, attrs: A) {
  return defineOp(name, {
    inputs: { input: "T", k: "int32", padding_value: "T" },
    batchInputs: ["input"],
    outputs: { diagonal: "T" },
    attrs,
    shape({ input, k, padding_value }) {
      withRank(padding_value.shape, 0, "padding_value");
      return packedShape(input.shape, bandOf(k));
    },
    constantInputs: ["k"],
    movesOnly: true,
    lower: ({ input, k, padding_value }, given) => pack(input, bandOf(k.info()) as Band, alignOf(given), padding_value),
    gradient: {
      saves: ["k"],
      input: (upstream, { input, k }, given) =>
        MatrixSetDiagV3({ input: zerosLike(input), diagonal: upstream, k }, { align: alignOf(given) }),
    },
  });
}

function defineSetDiag<A extends typeof v2Attrs>(name: string, attrs: A) {
  return defineOp(name, {
    inputs: { input: "T", diagonal: "T", k: "int32" },
    outputs: { output: "T" },
    attrs,
    shape: ({ input, diagonal, k }) => replacedShape(input, diagonal, bandOf(k)),
    constantInputs: ["k"],
    movesOnly: true,
    lower: ({ input, diagonal, k }, given) => unpack(diagonal, bandOf(k.info()) as Band, alignOf(given), input),
    gradient: {
      saves: ["k"],
      input: (upstream, { diagonal, k }, given) =>
        MatrixSetDiagV3({ input: upstream, diagonal: zerosLike(diagonal), k }, { align: alignOf(given) }),
      diagonal: (upstream, { k }, given) =>
        MatrixDiagPartV3({ input: upstream, k, padding_value: blank(upstream.dtype, []) }, { align: alignOf(given) }),
    },
  });
}

export const MatrixDiagV2 = defineDiag("MatrixDiagV2", v2Attrs);
export const MatrixDiagV3 = defineDiag("MatrixDiagV3", v3Attrs);
export const MatrixDiagPartV2 = defineDiagPart("MatrixDiagPartV2", v2Attrs);
export const MatrixDiagPartV3 = defineDiagPart("MatrixDiagPartV3", v3Attrs);
export const MatrixSetDiagV2 = defineSetDiag("MatrixSetDiagV2", v2Attrs);
export const MatrixSetDiagV3 = defineSetDiag("MatrixSetDiagV3", v3Attrs);
