// Runs a program of primitives in plain JavaScript. It serves tiny tensors, and the dtypes that vector code lacks.

import { blank, copyElements, takeElements } from "../../core/elements.ts";
import { internal } from "../../core/errors.ts";
import { indicesUpTo, sizeOf } from "../../core/shape.ts";
import { HostTensor } from "../../core/tensor.ts";
import { philoxWords } from "../philox.ts";
import { type Program, type ReduceOp, topologicalOrder } from "../primitives.ts";
import { peelView, type Value } from "../value.ts";
import { axesOf, collapse, isContiguous, positionsOf, type View } from "../view.ts";
import { contractViews } from "./contract.ts";
import { type Evaluator, fromItems, itemsOf, mapEvaluator, reinterpret, scalarFunction } from "./elementwise.ts";

/** Calls `copy` for each run of consecutive positions in a view. */
function eachRun(view: View, copy: (position: number, index: number, length: number) => void): void {
  const walk = collapse(view);
  const hasRuns = walk.strides.at(-1) === 1;
  const length = hasRuns ? (walk.shape.at(-1) as number) : 1;
  const starts = positionsOf(hasRuns ? { ...axesOf(walk, 0, -1), offset: walk.offset } : walk);
  for (let run = 0; run < starts.length; run++) copy(starts[run], run * length, length);
}

function viewEvaluator({ dtype, shape, size, sources }: Value, view: View): Evaluator {
  if (isContiguous(view) && size === sources[0].size) return ([source]) => source.withShape(shape);
  if (size <= 64) {
    const positions = positionsOf(view);
    return ([source]) => takeElements(source, positions, shape);
  }
  return ([source]) => {
    const result = blank(dtype, shape);
    eachRun(view, (position, index, length) => copyElements(source, position, result, index, length));
    return result;
  };
}

function reduceEvaluator({ dtype, shape, size, sources }: Value, op: ReduceOp): Evaluator {
  const combine = scalarFunction(op, dtype);
  const length = sources[0].size / size;
  return ([source]) => {
    const items = itemsOf(source);
    // Pairwise, so that long float64 sums stay accurate.
    const reduce = (start: number, count: number): unknown => {
      if (count > 128) return combine(reduce(start, count >> 1), reduce(start + (count >> 1), count - (count >> 1)));
      let total = items[start];
      for (let i = start + 1; i < start + count; i++) total = combine(total, items[i]);
      return total;
    };
    return fromItems(dtype, shape, (results) => {
      for (let i = 0; i < size; i++) results[i] = reduce(i * length, length);
    });
  };
}

function gatherEvaluator({ dtype, shape }: Value): Evaluator {
  const [, count, inner] = shape;
  return ([source, indices]) => {
    const result = blank(dtype, shape);
    for (const [i, row] of (indices.storage as Int32Array).entries()) {
      copyElements(source, (Math.floor(i / count) * source.dims[1] + row) * inner, result, i * inner, inner);
    }
    return result;
  };
}

function scatterEvaluator({ dtype, shape }: Value, op: ReduceOp | "replace"): Evaluator {
  const [rows, inner] = shape;
  const combine = op === "replace" ? (_: unknown, update: unknown): unknown => update : scalarFunction(op, dtype);
  return ([base, indices, updates]) =>
    fromItems(dtype, shape, (items) => {
      const [initial, changes] = [itemsOf(base), itemsOf(updates)];
      for (let i = 0; i < initial.length; i++) items[i] = initial[i];
      for (const [i, row] of (indices.storage as Int32Array).entries()) {
        if (row < 0 || row >= rows) continue;
        for (let j = 0; j < inner; j++)
          items[row * inner + j] = combine(items[row * inner + j], changes[i * inner + j]);
      }
    });
}

/** The values that a primitive's evaluator is given. */
function operandsOf(value: Value): readonly Value[] {
  return value.primitive.kind === "contract" ? value.sources.map((source) => peelView(source).source) : value.sources;
}

function evaluatorFor(value: Value): Evaluator {
  const { primitive, dtype, shape, sources } = value;
  switch (primitive.kind) {
    case "input":
      throw internal("A program uses an input that it does not declare.");
    case "sizeConstant":
      throw internal("A program with symbolic sizes cannot be interpreted.");
    case "gemm":
    case "rowwise":
    case "transform":
      throw internal("A scheduled program cannot be interpreted.");
    case "constant":
      return () => primitive.tensor;
    case "iota":
      return () => new HostTensor("int32", shape, Int32Array.from(indicesUpTo(sizeOf(shape))));
    case "map":
      return mapEvaluator(primitive.op, sources[0].dtype, dtype, shape);
    case "script":
      return primitive.apply;
    case "custom":
      return (operands) => primitive.kernel.interpret(operands, shape);
    case "view":
      return viewEvaluator(value, primitive.view);
    case "reinterpret":
      return ([source]) => reinterpret(source, dtype, shape);
    case "assemble":
      return (pieces) => {
        const result = blank(dtype, shape);
        for (const [i, piece] of pieces.entries()) {
          eachRun(primitive.places[i], (position, index, length) =>
            copyElements(piece, index, result, position, length),
          );
        }
        return result;
      };
    case "reduce":
      return reduceEvaluator(value, primitive.op);
    case "contract": {
      const [aView, bView] = sources.map((source) => peelView(source).view);
      return ([a, b]) => contractViews(value, primitive.batchRank, primitive.depthRank, a, aView, b, bView);
    }
    case "gather":
      return gatherEvaluator(value);
    case "scatter":
      return scatterEvaluator(value, primitive.op);
    case "philox":
      return ([key, counter]) => {
        const words = philoxWords(key.storage as Int32Array, counter.storage as Int32Array, shape[0]);
        return new HostTensor("int32", shape, new Int32Array(words.buffer));
      };
    case "checked":
      return ([result, bad, badIndices]) => {
        const position = (bad.storage as Uint8Array).indexOf(1);
        if (position >= 0) throw primitive.fail(badIndices, position);
        return result;
      };
  }
}

/** A program that is ready to run. */
export type Interpreted = (inputs: readonly HostTensor[]) => HostTensor[];

export function interpret({ inputs, outputs }: Program): Interpreted {
  const needed = new Set(outputs);
  for (const value of needed) for (const operand of operandsOf(value)) needed.add(operand);
  const slots = new Map(inputs.map((value, slot) => [value, slot]));
  const slotOf = (value: Value): number => slots.get(value) as number;
  const steps = topologicalOrder(outputs)
    .filter((value) => needed.has(value) && !slots.has(value))
    .map((value, i) => {
      slots.set(value, inputs.length + i);
      return { evaluate: evaluatorFor(value), operands: operandsOf(value).map(slotOf) };
    });
  const outputSlots = outputs.map(slotOf);

  return (given) => {
    const tensors = given.slice();
    const read = (slot: number): HostTensor => tensors[slot];
    for (const { evaluate, operands } of steps) tensors.push(evaluate(operands.map(read)));
    return outputSlots.map(read);
  };
}
