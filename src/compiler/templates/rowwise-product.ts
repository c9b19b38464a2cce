// The float32 products among the stages of a rowwise kernel. Their operands are small and near, so unlike GEMM's they need
// no tables of offsets, and a tile goes straight from the registers to its place.

import type { KernelBuilder } from "../ir/builder.ts";
import type { Int } from "../ir/instructions.ts";
import { accumulate, type TileSums, zeroTile } from "./micro-kernel.ts";
import { strideOf } from "./sweep.ts";

/** Its operands are A, the panels of B, and the result, whose rows have room for whole vectors. */
export interface ProductStage {
  readonly kind: "product";
  /** Whether it multiplies the transpose of the block. It then sums over the rows, each block adding to the last. */
  readonly sumsRows: boolean;
  /** Whether the elements of a row of A lie side by side. */
  readonly isDense: boolean;
  readonly tileRows: number;
  /** The vectors in a panel, and then those that a narrower last panel may have, in falling order. */
  readonly tileVectors: readonly number[];
}

/** An operand's address, and the name of its parameters. */
export interface MatrixOperand {
  readonly at: Int;
  readonly name: string;
}

const FLOAT = { dtype: "float32" } as const;
const UNROLLED_STEPS = 4;

interface Factors {
  readonly rows: readonly Int[];
  readonly aStep: Int;
  readonly panel: Int;
  readonly bStep: Int;
  readonly depth: Int;
}

function sumTile(k: KernelBuilder, isDense: boolean, vectors: number, factors: Factors): TileSums {
  const { rows, aStep, bStep, depth } = factors;
  const sums = zeroTile(k, "f32", rows.length, vectors);
  const [index, b] = [k.set(0), k.set(factors.panel)];
  const isUnrolled = isDense && k.target.unrollsSums;
  if (isUnrolled) {
    k.while(index, "!=", k.mul(k.int("and", depth, -UNROLLED_STEPS), 4), () => {
      accumulate(k, sums, { rows, index, b, bStep }, UNROLLED_STEPS);
      k.advance(index, 4 * UNROLLED_STEPS);
    });
  }
  k.repeat(isUnrolled ? k.int("and", depth, UNROLLED_STEPS - 1) : depth, () => {
    accumulate(k, sums, { rows, index, b, bStep });
    k.advance(index, isDense ? 4 : aStep);
  });
  return sums;
}

/**
 * The addresses of a tile's rows. It moves `top` past them. A tile that hangs over the last row repeats its first one, and
 * so stores the same sums twice.
 */
function takeRows(k: KernelBuilder, top: Int, step: Int, count: number, rowsLeft: Int): Int[] {
  const rows = [k.set(top)];
  while (rows.length < count) rows.push(k.add(rows[rows.length - 1], step));
  k.int("add", rows[count - 1], step, top);
  k.if(rowsLeft, "<", count, () => {
    for (let row = 1; row < count; row++) k.if(rowsLeft, "<=", row, () => k.set(rows[0], rows[row]));
  });
  return rows;
}

/** The parameters under `name` are `width`, the columns of the result; `depth`; and `blockDepth`. */
export function emitProduct(
  k: KernelBuilder,
  { sumsRows, isDense, tileRows, tileVectors }: ProductStage,
  name: string,
  [a, b, result]: readonly MatrixOperand[],
  firstRow: Int,
  blockRows: Int,
): void {
  const { vectorBytes, lanes } = k.target;
  const [down, deep] = sumsRows ? ["column", "row"] : ["row", "column"];
  const stride = (matrix: MatrixOperand, axis: string): Int => strideOf(k, `${matrix.name}.${axis}`, FLOAT);
  const [height, depth] = sumsRows ? [k.parameter("columns"), blockRows] : [blockRows, k.parameter(`${name}.depth`)];
  const [aStep, bStep, blockDepth] = [stride(a, deep), stride(b, deep), k.parameter(`${name}.blockDepth`)];
  const [aDown, resultDown] = [stride(a, down), stride(result, down)];

  k.range(0, depth, blockDepth, (start) => {
    const [left, panel] = [k.add(a.at, k.mul(start, aStep)), k.add(b.at, k.mul(start, bStep))];
    const [corner, width] = [k.set(result.at), k.parameter(`${name}.width`)];
    const [steps, summed] = [k.min(blockDepth, k.sub(depth, start)), sumsRows ? k.add(start, firstRow) : start];
    const multiplyPanel = (vectors: number): void => {
      const [aTop, resultTop, rowsLeft] = [k.set(left), k.set(corner), k.set(height)];
      k.while(rowsLeft, ">", 0, () => {
        const rows = takeRows(k, aTop, aDown, tileRows, rowsLeft);
        const sums = sumTile(k, isDense, vectors, { rows, aStep, panel, bStep, depth: steps });
        const places = takeRows(k, resultTop, resultDown, tileRows, rowsLeft).flatMap((base, row) =>
          sums[row].map((sum, vector) => ({ sum, address: { base, offset: vectorBytes * vector } })),
        );
        k.if(summed, ">", 0, () => {
          for (const { sum, address } of places) k.binary("add", sum, k.load("f32", address), sum);
        });
        for (const { sum, address } of places) k.store(address, sum);
        k.advance(rowsLeft, -tileRows);
      });
    };
    for (const vectors of tileVectors) {
      k.while(width, ">", (vectors - 1) * lanes, () => {
        multiplyPanel(vectors);
        k.advance(panel, stride(b, "panel"));
        k.advance(corner, vectors * vectorBytes);
        k.advance(width, -vectors * lanes);
      });
    }
  });
}
