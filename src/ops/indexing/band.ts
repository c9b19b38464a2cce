// The geometry of a band of diagonals, packed as the rows of a matrix: the uppermost first, short ones padded.

import { gather, iota } from "../../compiler/builders.ts";
import { select, type Value } from "../../compiler/value.ts";
import { invalidArgument } from "../../core/errors.ts";
import {
  type Dims,
  formatShape,
  type PartialShape,
  partialSizeOf,
  type Shape,
  UNKNOWN,
  unknownShape,
  withRankAtLeast,
} from "../../core/shape.ts";
import type { TensorInfo } from "../../core/tensor.ts";
import { knownInts } from "../inference.ts";

/** The lowest and highest diagonal of a band. The main one is 0, and those above it are positive. */
export interface Band {
  readonly low: number;
  readonly high: number;
}

export const MAIN_DIAGONAL: Band = { low: 0, high: 0 };

/** How short diagonals are aligned: first those above the main diagonal, then those below it. */
export const alignments = ["LEFT_RIGHT", "RIGHT_LEFT", "LEFT_LEFT", "RIGHT_RIGHT"] as const;
export type DiagonalAlignment = (typeof alignments)[number];

/** The band that the input `k` names, if it is known. */
export function bandOf(k: TensorInfo): Band | undefined {
  const count = partialSizeOf(k.shape);
  if ((k.shape && k.shape.length > 1) || count === 0 || count > 2) {
    throw invalidArgument(`k must be a scalar or a vector of one or two, but has shape ${formatShape(k.shape)}.`);
  }
  const ends = knownInts(k);
  if (!ends) return undefined;
  const [low, high = low] = ends;
  if (low > high) throw invalidArgument(`k must go from the lower diagonal to the upper, but is [${low}, ${high}].`);
  return { low, high };
}

/** The shape of the packed band of some matrices. A single diagonal has no axis that counts diagonals. */
export function packedShape(matrices: PartialShape, band: Band | undefined): PartialShape {
  withRankAtLeast(matrices, 2, "input");
  if (!matrices || !band) return null;
  const [batch, [rows, columns], { low, high }] = [matrices.slice(0, -2), matrices.slice(-2), band];
  const count = low === high ? [] : [high - low + 1];
  if (rows === UNKNOWN || columns === UNKNOWN) return [...batch, ...count, UNKNOWN];
  const missing = [low, high].find((diagonal) => diagonal !== 0 && (diagonal <= -rows || diagonal >= columns));
  if (missing !== undefined) throw invalidArgument(`a matrix of ${rows} by ${columns} has no diagonal ${missing}.`);
  return [...batch, ...count, Math.min(rows + Math.min(high, 0), columns - Math.max(low, 0))];
}

/** The shape of the matrices that hold a packed band. `size` has their rows and columns, with -1 for "as needed". */
export function unpackedShape(
  packed: PartialShape,
  band: Band | undefined,
  size: readonly (number | undefined)[],
): PartialShape {
  const packedRank = band && band.low !== band.high ? 2 : 1;
  withRankAtLeast(packed, packedRank, "diagonal");
  if (!packed || !band) return null;
  const [batch, length, { low, high }] = [packed.slice(0, -packedRank), packed[packed.length - 1], band];
  if (packedRank === 2 && ![UNKNOWN, high - low + 1].includes(packed[packed.length - 2])) {
    throw invalidArgument(`k names ${high - low + 1} diagonals, but diagonal has shape ${formatShape(packed)}.`);
  }
  const [rows, columns] = size;
  if (length === UNKNOWN || rows === undefined || columns === undefined) return [...batch, ...unknownShape(2)];

  const least = [length - Math.min(high, 0), length + Math.max(low, 0)];
  if (rows === -1 && columns === -1) return [...batch, Math.max(...least), Math.max(...least)];
  const matrix = [rows, columns].map((given, axis) => (given === -1 ? least[axis] : given));
  if (Math.min(matrix[0] - least[0], matrix[1] - least[1]) !== 0) {
    throw invalidArgument(
      `the longest of diagonals ${low} to ${high} in a matrix of ${matrix.join(" by ")} does not have ${length} elements.`,
    );
  }
  return [...batch, ...matrix];
}

/** Each element's diagonal, for a matrix of this shape. */
export const diagonalsOf = (matrix: Dims): Value => iota(matrix, 1).sub(iota(matrix, 0));

/** The length of each diagonal, and the padding before it in a packed row of `width`. */
function extentOf(
  diagonal: Value,
  [rows, columns]: Shape,
  width: number,
  align: DiagonalAlignment,
): { length: Value; lead: Value } {
  const length = diagonal.min(0).add(rows).min(diagonal.max(0).neg().add(columns));
  const [above, below] = align.split("_").map((side) => diagonal.like(side === "RIGHT" ? width : 0));
  return { length, lead: select(diagonal.gt(0), above, below).sub(length).max(0) };
}

/** The band of each matrix, packed. */
export function pack(matrices: Value, band: Band, align: DiagonalAlignment, padding: Value): Value {
  const [batch, matrix] = [matrices.shape.slice(0, -2), matrices.shape.slice(-2)];
  const shape = packedShape(matrices.shape, band) as Shape;
  const width = shape[shape.length - 1];
  const plane = [band.high - band.low + 1, width];
  const diagonal = iota(plane, 0).neg().add(band.high);
  const { length, lead } = extentOf(diagonal, matrix, width, align);
  const step = iota(plane, 1).sub(lead);
  const positions = step.sub(diagonal.min(0)).mul(matrix[1]).add(step).add(diagonal.max(0));
  const elements = gather(matrices.reshape([...batch, matrix[0] * matrix[1]]), positions, batch.length);
  return select(step.ge(0).and(step.lt(length)), elements, padding).reshape(shape);
}

/** The matrices with their band replaced by a packed one. */
export function unpack(packed: Value, band: Band, align: DiagonalAlignment, matrices: Value): Value {
  const [batch, matrix] = [matrices.shape.slice(0, -2), matrices.shape.slice(-2)];
  const width = packed.shape[packed.rank - 1];
  const diagonal = diagonalsOf(matrix);
  // The main diagonal has an entry for each row, or for each column, so it needs no gather.
  if (band.low === 0 && band.high === 0)
    return select(diagonal.eq(0), packed.expandDims(batch.length + Number(width === matrix[0])), matrices);
  const step = iota(matrix, 0).min(iota(matrix, 1));
  const positions = diagonal
    .neg()
    .add(band.high)
    .mul(width)
    .add(step)
    .add(extentOf(diagonal, matrix, width, align).lead);
  const elements = gather(packed.reshape([...batch, (band.high - band.low + 1) * width]), positions, batch.length);
  return select(diagonal.ge(band.low).and(diagonal.le(band.high)), elements, matrices);
}
