// Makes a primitive of an algorithm on matrices. Threads share the batch.

import { custom, eachRow, shareRows } from "../../../compiler/custom.ts";
import type { KernelBuilder } from "../../../compiler/ir/builder.ts";
import type { Int } from "../../../compiler/ir/instructions.ts";
import type { Target } from "../../../compiler/ir/target.ts";
import { lanesFor } from "../../../compiler/templates/formula.ts";
import { constant, type Value } from "../../../compiler/value.ts";
import { type DType, dtypes, isComplex, realPartOf } from "../../../core/dtypes.ts";
import { blank, fromNumbers, numbersOf } from "../../../core/elements.ts";
import { type Shape, sizeOf } from "../../../core/shape.ts";
import type { HostTensor } from "../../../core/tensor.ts";
import { readMatrix, writeMatrix } from "../dense/batch.ts";
import type { DenseMatrix } from "../dense/matrix.ts";
import { type Grid, MatrixBuilder, stripBytesOf } from "./builder.ts";

type Sides<Size extends string> = readonly [rows: Size | number, columns: Size | number];

export interface MatrixKernel<Size extends string, Result extends string, Work extends string> {
  /** It must spell out everything but the dtype and the sizes that `emit` and `interpret` depend on. */
  readonly name: string;
  readonly sizes: Readonly<Record<Size, number>>;
  /** The kernel must write all their entries. */
  readonly results: Readonly<Record<Result, Sides<NoInfer<Size>>>>;
  /** Matrices of zeros in the workspace. A side of "strip" is the width of a strip. */
  readonly work: Readonly<Record<Work, Sides<NoInfer<Size> | "strip">>>;
  /** A rough count of the multiply-adds for one matrix. */
  readonly multiplyAdds: number;
  /** The same in plain JavaScript, for tiny matrices. It may change its arguments. */
  interpret(...sources: DenseMatrix[]): Partial<Record<NoInfer<Result>, DenseMatrix>>;
  emit(
    m: MatrixBuilder,
    sources: readonly Grid[],
    sizes: Readonly<Record<NoInfer<Size>, Int>>,
    grids: Readonly<Record<NoInfer<Result | Work>, Grid>>,
  ): void;
}

type AnyKernel = MatrixKernel<string, string, string>;

/** Where a matrix lies. Results count in entries, and the workspace in bytes. */
interface Place {
  readonly name: string;
  readonly start: number;
  readonly rows: number;
  readonly rowStep: number;
}

function layOut(
  matrices: Readonly<Record<string, Sides<string>>>,
  sizes: Readonly<Record<string, number>>,
  stepFor: (columns: number) => number,
): { places: Place[]; total: number } {
  let total = 0;
  const places = Object.entries(matrices).map(([name, sides]) => {
    const [rows, columns] = sides.map((side) => (typeof side === "number" ? side : sizes[side]));
    const place = { name, start: total, rows, rowStep: stepFor(columns) };
    total += rows * place.rowStep;
    return place;
  });
  return { places, total };
}

const resultsOf = ({ results, sizes }: AnyKernel) => layOut(results, sizes, (columns) => columns);

function workspaceOf({ work, sizes }: AnyKernel, dtype: DType, target: Target) {
  const [stripBytes, { bytes }] = [stripBytesOf(target), dtypes[dtype]];
  // With an odd number of strips in a row, the entries of a column fall in different sets of the caches.
  const stepFor = (columns: number): number => (Math.ceil((columns * bytes) / stripBytes) | 1) * stripBytes;
  return layOut(work, { ...sizes, strip: stripBytes / bytes }, stepFor);
}

function interpretAll(kernel: AnyKernel, dtype: DType, sources: readonly HostTensor[], shape: Shape): HostTensor {
  const [{ places, total }, [count]] = [resultsOf(kernel), shape];
  const [numbers, given] = [new Float64Array(sizeOf(shape)), sources.map(numbersOf)];
  for (let problem = 0; problem < count; problem++) {
    const matrices = sources.map(({ dims: [own, rows, columns] }, i) =>
      readMatrix(given[i], Math.floor((problem * own) / count) * rows * columns, rows, columns, isComplex(dtype)),
    );
    const results = kernel.interpret(...matrices);
    for (const { name, start } of places)
      if (results[name]) writeMatrix(results[name], numbers, problem * total + start, dtypes[dtype].width);
  }
  return fromNumbers(realPartOf(dtype), shape, numbers);
}

function emitAll(k: KernelBuilder, kernel: AnyKernel, dtype: DType, sourceCount: number): void {
  const m = new MatrixBuilder(k, dtype);
  const inBytes = (name: string): Int => k.mul(k.parameter(name), m.entryBytes);
  const grid = (at: Int, rowStep: Int): Grid => ({ at, rowStep, columnStep: m.entryBytes });
  eachRow(k, (problem, workspace) => {
    const sources = Array.from({ length: sourceCount }, (_, i) => {
      const own = k.int("div", problem, k.parameter(`source${i}.repeats`));
      return grid(k.add(k.buffer(`source${i}`), k.mul(own, inBytes(`source${i}.size`))), inBytes(`source${i}.rowStep`));
    });
    const result = k.add(k.buffer("result"), k.mul(problem, inBytes("result.size")));
    const grids: Record<string, Grid> = {};
    for (const name in kernel.results)
      grids[name] = grid(k.add(result, inBytes(`${name}.start`)), inBytes(`${name}.rowStep`));
    for (const name in kernel.work)
      grids[name] = grid(
        k.add(workspace, k.mul(k.parameter(`${name}.start`), k.target.vectorBytes)),
        k.parameter(`${name}.rowStep`),
      );
    m.clear(grid(workspace, problem), 1, k.parameter("workspace.size"));
    const sizes = Object.fromEntries(Object.keys(kernel.sizes).map((name) => [name, k.parameter(`size.${name}`)]));
    kernel.emit(m, sources, sizes, grids);
  });
}

/**
 * Runs a kernel on each matrix of the last source. The batch of any other may be the first axes of that one's. Each result
 * is a batch of matrices of the sources' dtype.
 */
export function eachMatrix<Size extends string, Result extends string, Work extends string>(
  sources: readonly Value[],
  typed: MatrixKernel<Size, Result, Work>,
): Record<Result, Value> {
  const kernel = typed as unknown as AnyKernel;
  const [{ dtype }, batch] = [sources[0], sources[sources.length - 1].shape.slice(0, -2)];
  const [part, count, { places, total }] = [realPartOf(dtype), sizeOf(batch), resultsOf(kernel)];
  const operands = sources.map((x) => x.reshape([sizeOf(x.shape.slice(0, -2)), ...x.shape.slice(-2)]).bitcast(part));
  const shape = isComplex(dtype) ? [count, total, 2] : [count, total];
  const sourceCount = sources.length;
  const interpret = (tensors: readonly HostTensor[]): HostTensor => interpretAll(kernel, dtype, tensors, shape);
  const launch = (given: readonly Value[], _: Value, target: Target) => {
    const work = workspaceOf(kernel, dtype, target);
    const parameters: Record<string, number> = {
      "result.size": total,
      "workspace.size": work.total / dtypes[dtype].bytes,
    };
    for (const [name, size] of Object.entries(kernel.sizes)) parameters[`size.${name}`] = size;
    for (const { name, start, rowStep } of places)
      Object.assign(parameters, { [`${name}.start`]: start, [`${name}.rowStep`]: rowStep });
    for (const { name, start, rowStep } of work.places)
      Object.assign(parameters, { [`${name}.start`]: start / target.vectorBytes, [`${name}.rowStep`]: rowStep });
    for (const [
      i,
      {
        shape: [own, rows, columns],
      },
    ] of given.entries()) {
      parameters[`source${i}.repeats`] = count / own;
      parameters[`source${i}.size`] = rows * columns;
      parameters[`source${i}.rowStep`] = columns;
    }
    const cycles = Math.ceil(kernel.multiplyAdds / lanesFor(target, [part])) + 20 * total;
    return shareRows(count, cycles, parameters, work.total);
  };
  const emit = (k: KernelBuilder): void =>
    k.withLanes(lanesFor(k.target, [part]), () => emitAll(k, kernel, dtype, sourceCount));
  // No kernel is given an empty tensor, but an empty matrix still has a determinant.
  const packed = operands.some(({ size }) => size === 0)
    ? constant(interpret(operands.map((x) => blank(part, x.shape))))
    : custom({ name: `${kernel.name} of ${dtype}`, interpret, emit, launch }, operands, part, shape);
  const entries = places.map(({ name, start, rows, rowStep }) => [
    name,
    packed
      .bitcast(dtype)
      .sliceAxis(1, start, rows * rowStep)
      .reshape([...batch, rows, rowStep]),
  ]);
  return Object.fromEntries(entries);
}
