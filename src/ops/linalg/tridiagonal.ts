// Tridiagonal matrices, held as three diagonals of equal length. The superdiagonal's last entry and the
// subdiagonal's first lie outside the matrix, and are never read.

import { pad } from "../../compiler/builders.ts";
import type { Value } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import { complexTypes } from "../../core/dtypes.ts";
import { invalidArgument } from "../../core/errors.ts";
import { mergeDims } from "../../core/shape.ts";
import type { Tensor, TensorInfo } from "../../core/tensor.ts";
import { ConcatV2 } from "../array/joins.ts";
import { conj, mul, neg, sum, zerosLike } from "../compose.ts";
import { defineOp } from "../define.ts";
import { asRow, sliceAlong } from "./algebra.ts";
import { mapEach } from "./dense/batch.ts";
import { solveTridiagonal } from "./dense/elimination.ts";
import { epsilonOf, type Matrices, matricesOf, solutionShape } from "./shapes.ts";

type Diagonals = Readonly<Record<"superdiag" | "maindiag" | "subdiag", Tensor>>;

const tridiagonalType = attr.type([...complexTypes, "float64", "float32"]);

/** The square matrices that an input with `count` diagonals stands for. */
function matricesBehind(info: TensorInfo, count: number, name: string): Matrices {
  const { batch, rows, columns } = matricesOf(info, name);
  mergeDims(rows, count, `the rows of ${name} and its number of diagonals`);
  return { batch, rows: columns, columns };
}

/** At each index of the axis, the entry after it; zero at the end. */
const following = (x: Tensor, axis: -1 | -2): Tensor =>
  ConcatV2({ values: [sliceAlong(x, axis, 1), zerosLike(sliceAlong(x, axis, 0, 1))], axis });

/** At each index of the axis, the entry before it; zero at the start. */
const preceding = (x: Tensor, axis: -1 | -2): Tensor =>
  ConcatV2({ values: [zerosLike(sliceAlong(x, axis, 0, 1)), sliceAlong(x, axis, 0, -1)], axis });

function adjointDiagonals({ superdiag, maindiag, subdiag }: Diagonals): Diagonals {
  return { superdiag: conj(following(subdiag, -1)), maindiag: conj(maindiag), subdiag: conj(preceding(superdiag, -1)) };
}

/** The three diagonals of `x yᴴ`. */
function diagonalsOfProduct(x: Tensor, y: Tensor): Diagonals {
  const against = (rows: Tensor): Tensor => asRow(sum(mul(x, conj(rows)), -1));
  return { superdiag: against(following(y, -2)), maindiag: against(y), subdiag: against(preceding(y, -2)) };
}

export function splitDiagonals(compact: Tensor): Diagonals {
  const [superdiag, maindiag, subdiag] = [0, 1, 2].map((row) => sliceAlong(compact, -2, row, row + 1));
  return { superdiag, maindiag, subdiag };
}

const joinDiagonals = ({ superdiag, maindiag, subdiag }: Diagonals): Tensor =>
  ConcatV2({ values: [superdiag, maindiag, subdiag], axis: -2 });

export const TridiagonalMatMul = defineOp("TridiagonalMatMul", {
  inputs: { superdiag: "T", maindiag: "T", subdiag: "T", rhs: "T" },
  outputs: { output: "T" },
  attrs: { T: tridiagonalType },
  shape({ rhs, ...diagonals }) {
    for (const [name, diagonal] of Object.entries(diagonals)) solutionShape(matricesBehind(diagonal, 1, name), rhs);
    return rhs.shape;
  },
  lower({ superdiag, maindiag, subdiag, rhs }) {
    if (rhs.size === 0) return rhs;
    const axis = rhs.rank - 2;
    const count = rhs.shape[axis] - 1;
    const upright = (diagonal: Value): Value => diagonal.moveAxis(axis + 1, axis);
    const offDiagonal = (diagonal: Value, row: number): Value =>
      pad(
        upright(diagonal)
          .sliceAxis(axis, row, count)
          .mul(rhs.sliceAxis(axis, 1 - row, count)),
        rhs.shape.map((_, i) => (i === axis ? [row, 1 - row] : [0, 0])),
      );
    return upright(maindiag).mul(rhs).add(offDiagonal(superdiag, 0)).add(offDiagonal(subdiag, 1));
  },
  gradient: {
    saves: ["superdiag", "maindiag", "subdiag", "rhs"],
    all: (upstream, forward) => ({
      ...diagonalsOfProduct(upstream, forward.rhs),
      rhs: TridiagonalMatMul({ ...adjointDiagonals(forward), rhs: upstream }),
    }),
  },
});

export const TridiagonalSolve = defineOp("TridiagonalSolve", {
  inputs: { diagonals: "T", rhs: "T" },
  outputs: { output: "T" },
  attrs: { partial_pivoting: attr.bool(true), perturb_singular: attr.bool(false), T: tridiagonalType },
  shape({ diagonals, rhs }, { partial_pivoting, perturb_singular }) {
    if (perturb_singular && !partial_pivoting) throw invalidArgument("perturb_singular needs partial_pivoting.");
    return solutionShape(matricesBehind(diagonals, 3, "diagonals"), rhs);
  },
  kernel: ({ diagonals, rhs }, { partial_pivoting, perturb_singular, T }, { shapes }) =>
    mapEach([diagonals, rhs], shapes, (a, b) => {
      const leastPivot = perturb_singular ? epsilonOf(T) * (a.largest() || 1) : 0;
      return solveTridiagonal(a, b, { pivots: partial_pivoting, leastPivot }) ?? b.undefinedLike();
    }),
  gradient: {
    saves: ["diagonals", "output"],
    all(upstream, { diagonals, output }, attrs) {
      const adjoint = joinDiagonals(adjointDiagonals(splitDiagonals(diagonals)));
      const rhs = TridiagonalSolve({ diagonals: adjoint, rhs: upstream }, attrs);
      return { diagonals: neg(joinDiagonals(diagonalsOfProduct(rhs, output))), rhs };
    },
  },
});
