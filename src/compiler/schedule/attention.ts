// Runs attention and its gradients as rowwise kernels, which compute the scores for a block of queries at a time and never
// store them. The arithmetic is the graph's own, and so are the results for masked rows, infinities and NaN.

import { type Dims, indicesUpTo, sizeOf, stridesOf } from "../../core/shape.ts";
import {
  areConcrete,
  ceilDiv,
  estimateOf,
  exactQuotient,
  exampleOf,
  isSymbolic,
  plus,
  roughlyAtMost,
  type Size,
  times,
} from "../../core/size.ts";
import { denseCopy } from "../builders.ts";
import type { Target } from "../ir/target.ts";
import { type Program, topologicalOrder } from "../primitives.ts";
import { hasDenseLastAxis, make, peelView, uniformConstant, Value } from "../value.ts";
import { isConcreteView, viewsEqual } from "../view.ts";
import { findScoreProducts, type ScoreFactor, type ScoreProduct, type Step, stepsBehind } from "./attention-pattern.ts";
import { constantParameters, firstElement, shiftCountOf } from "./body.ts";
import { pack } from "./contractions.ts";
import { type Access, type Panels, RowNode, type RowResult, stageRows } from "./row-stages.ts";

/** Very few queries, or a few with many keys, do not repay packing the keys. Their scores are no larger than the keys. */
const [VERY_FEW_QUERIES, FEW_QUERIES, MANY_KEYS] = [7, 32, 512];
/** Up to this many rows, a matrix stays in the first cache wherever they lie. */
const NEAR_ROWS = 32;

/** What a kind of device wants of fused attention. */
export interface AttentionSetting {
  /** The rows of a result are padded to a multiple of this. */
  readonly lanes: number;
  /** The most vectors in a panel of a right factor. Without it, factors are read where they lie, as panels of one column. */
  readonly panelVectors?: number;
  isWorthFusing(product: ScoreProduct): boolean;
}

export const attentionOnCpu = ({ lanes, tile }: Target): AttentionSetting => ({
  lanes,
  panelVectors: tile.vectors,
  isWorthFusing({ anchor }) {
    const [queries, keys] = anchor.view.shape.slice(-2);
    if (estimateOf(queries) <= VERY_FEW_QUERIES || estimateOf(keys) < lanes) return false;
    return roughlyAtMost(keys, MANY_KEYS, 2) || !roughlyAtMost(queries, FEW_QUERIES, 2);
  },
});

/** What a product's kernel reads from memory. */
const leavesOf = ({ scores, factor }: ScoreProduct): Value[] => [
  factor.value,
  ...[...stepsBehind(scores)].flatMap(({ value, args, factors, isGenerated }) =>
    factors ? [factors.queries.value, factors.keys.value] : isGenerated ? value.sources : args ? [] : [value],
  ),
];

/** Builds one kernel for products that read the same scores. */
class AttentionKernel {
  readonly #sources: Value[] = [];
  readonly #nodes = new Map<string, RowNode>();
  readonly #shape: Dims;
  readonly #setting: AttentionSetting;
  readonly #rewritten: (value: Value) => Value;

  constructor(shape: Dims, setting: AttentionSetting, rewritten: (value: Value) => Value) {
    this.#shape = shape;
    this.#setting = setting;
    this.#rewritten = rewritten;
  }

  /** The buffer behind a value, and how the value lies in it. */
  #locate(value: Value): Access {
    const { source, view } = peelView(value);
    if (!this.#sources.includes(source)) this.#sources.push(source);
    return { buffer: this.#sources.indexOf(source), dtype: value.dtype, offset: view.offset, strides: view.strides };
  }

  /** A factor as `[...batch, queries or keys, features]`, with a size of 1 where the batch shares it. */
  #matrix({ value, view, features, featureStride }: ScoreFactor, axis: -2 | -1): Value {
    const batch = view.strides.slice(0, -2);
    const matrix = this.#rewritten(value).view({
      shape: [...batch.map((stride, i) => (stride === 0 ? 1 : view.shape[i])), view.shape.at(axis) as Size, features],
      strides: [...batch, view.strides.at(axis) as Size, featureStride],
      offset: view.offset,
    });
    // Grouped heads may also share it through a broadcast further back.
    const { strides } = peelView(matrix).view;
    const sizes = matrix.dims.map((size, i) => (i < batch.length && strides[i] === 0 ? 1 : size));
    return matrix.slice(
      sizes.map(() => 0),
      sizes,
    );
  }

  #batchStrides(matrix: Value, { strides }: Access): Size[] {
    return indicesUpTo(this.#shape.length - 2).map((axis) => (matrix.dims[axis] === 1 ? 0 : strides[axis]));
  }

  /** `[...batch, depth, width]` as the right operand of a product whose depth lies along this axis of the scores. */
  #panels(matrix: Value, axis: -2 | -1): Panels {
    const { lanes, panelVectors = 1 } = this.#setting;
    const [batchRank, [depth, width]] = [matrix.rank - 2, matrix.dims.slice(-2)];
    const vectors = isSymbolic(width) ? panelVectors : Math.min(panelVectors, Math.ceil(width / lanes));
    const { source, view } = peelView(matrix);
    const fitsInPlace = (): boolean =>
      view.strides.at(-1) === 1 &&
      exactQuotient(width, lanes) !== undefined &&
      (exampleOf(depth) <= NEAR_ROWS || view.strides[batchRank] === width) &&
      // A kernel that depends on symbolic sizes must not look like work on weights alone.
      (isConcreteView(view) || !areConcrete(source.dims));
    const inPlace = !this.#setting.panelVectors || fitsInPlace();
    const panels = inPlace ? matrix : pack(matrix, batchRank, vectors * lanes);
    const access = this.#locate(panels);
    const depthStride = access.strides[batchRank];
    return {
      ...access,
      strides: [...this.#batchStrides(panels, access), ...(axis === -2 ? [depthStride, 0] : [0, depthStride])],
      panelStride: times(access.strides[batchRank + 1], inPlace ? vectors * lanes : 1),
      vectors,
    };
  }

  #node(step: Step): RowNode {
    const key = `${step.value.id} ${JSON.stringify(step.view)}`;
    return this.#nodes.get(key) ?? (this.#nodes.set(key, this.#newNode(step)).get(key) as RowNode);
  }

  #newNode({ value, view, args, factors, isGenerated }: Step): RowNode {
    const { primitive, dtype } = value;
    if (factors) {
      const [queries, keys] = [this.#matrix(factors.queries, -2), this.#matrix(factors.keys, -1)];
      const access = this.#locate(queries);
      const left = { ...access, strides: [...this.#batchStrides(queries, access), ...access.strides.slice(-2)] };
      const right = this.#panels(keys.moveAxis(keys.rank - 1, keys.rank - 2), -1);
      return new RowNode({ kind: "product", left, right, depth: factors.keys.features }, dtype);
    }
    if (isGenerated) {
      const [key, counter] = value.sources.map((words): Access => {
        const own = this.#rewritten(words);
        return { ...this.#locate(hasDenseLastAxis(own) ? own : denseCopy(own)), strides: view.strides.map(() => 0) };
      });
      const position = { buffer: -1, dtype: "iota", offset: view.offset, strides: view.strides } as const;
      return new RowNode({ kind: "random", operands: [key, counter, position] }, dtype);
    }
    if (args && primitive.kind === "reduce")
      return new RowNode({ kind: "reduce", op: primitive.op }, dtype, [this.#node(args[0])]);
    if (args && primitive.kind === "map") {
      const { op } = primitive;
      const nodes = args.map((arg, i) =>
        i === 1 && (op === "shl" || op === "shr")
          ? new RowNode({ kind: "term", term: { op: "count", count: shiftCountOf(value) } }, dtype)
          : this.#node(arg),
      );
      return new RowNode({ kind: "term", term: { op, args: [], from: value.sources[0].dtype, dtype } }, dtype, nodes);
    }
    const constant = uniformConstant(value);
    if (constant) {
      const [name, element] = ["constant", firstElement(constant)];
      const term = { op: "parameter", name, dtype, isNaN: Number.isNaN(element) } as const;
      return new RowNode({ kind: "term", term, parameters: constantParameters(name, element, dtype) }, dtype);
    }
    const place =
      primitive.kind === "iota"
        ? { buffer: -1, dtype: "iota" as const }
        : this.#locate(this.#rewritten(value).view(view));
    return new RowNode({ kind: "load", access: { offset: view.offset, strides: view.strides, ...place } }, dtype);
  }

  /** What takes the place of each product. Their results lie one after another, with rows of whole vectors. */
  build(products: readonly ScoreProduct[]): Value[] {
    const { lanes } = this.#setting;
    const [batch, [rows, columns]] = [this.#shape.slice(0, -2), this.#shape.slice(-2)];
    const operands = products.map(({ scores, factor, sumsQueries }) => ({
      node: this.#node(scores),
      right: sumsQueries ? this.#panels(this.#matrix(factor, -2), -2) : this.#panels(this.#matrix(factor, -1), -1),
    }));
    let count: Size = 0;
    const results = products.map(({ factor: { features }, sumsQueries }, i): RowResult => {
      const padded = [...batch, sumsQueries ? columns : rows, times(ceilDiv(features, lanes), lanes)];
      const dense = stridesOf(padded).slice(0, -1);
      const [offset, strides] = [count, dense.toSpliced(batch.length + (sumsQueries ? 0 : 1), 0, 0)];
      count = plus(count, sizeOf(padded));
      return {
        node: operands[i].node,
        access: { buffer: this.#sources.length, dtype: "float32", offset, strides },
        product: { right: operands[i].right, width: features, sumsRows: sumsQueries },
      };
    });
    const kernel = stageRows({ batch, rows, columns, across: false }, results);
    const all = make({ kind: "rowwise", kernel }, this.#sources, "float32", [count]);

    return products.map(({ contraction, factor, resultStrides }, i) => {
      const { offset, strides } = results[i].access;
      const shape = [...this.#shape, factor.features].map((size, axis) => (strides[axis] === 0 ? 1 : size));
      const axes = indicesUpTo(shape.length);
      // Heads that share their keys and values also sum their gradients.
      const summed = axes.filter((axis) => resultStrides[axis] === 0);
      return all
        .view({ shape, strides: [...strides, 1], offset })
        .sum(summed, true)
        .permute(axes.toSorted((a, b) => exampleOf(resultStrides[b]) - exampleOf(resultStrides[a])))
        .reshape(contraction.dims);
    });
  }
}

/** Whether a contraction made at or after `first` lies behind any of the values. */
function dependsOnProductsFrom(first: Value, values: readonly Value[]): boolean {
  const seen = new Set(values.filter(({ id }) => id >= first.id));
  for (const value of seen) {
    if (value.primitive.kind === "contract") return true;
    for (const source of value.sources) if (source.id >= first.id) seen.add(source);
  }
  return false;
}

/** The products for each kernel. One joins an earlier one if they read the same scores, and it need not wait. */
function shareKernels(products: readonly ScoreProduct[]): ScoreProduct[][] {
  const groups: ScoreProduct[][] = [];
  for (const product of products) {
    const { value, view } = product.anchor;
    const group = groups.findLast(
      ([{ anchor, contraction }]) =>
        anchor.value === value &&
        viewsEqual(anchor.view, view) &&
        !dependsOnProductsFrom(contraction, leavesOf(product)),
    );
    if (!group?.push(product)) groups.push([product]);
  }
  return groups;
}

/** Leaves out the products whose softmax would still be computed for something else, as when the scores are an output. */
function withScoresUnused(products: readonly ScoreProduct[], outputs: readonly Value[]): ScoreProduct[] {
  const leaves = new Map(products.map((product) => [product.contraction, leavesOf(product)]));
  const live = new Set(outputs);
  for (const value of live) for (const source of leaves.get(value) ?? value.sources) live.add(source);
  return products.filter(
    ({ anchor, scores }) => !live.has(anchor.value) && [...stepsBehind(scores)].some(({ factors }) => factors),
  );
}

export function fuseAttention(program: Program, setting: AttentionSetting): Program {
  const order = topologicalOrder(program.outputs);
  const found = findScoreProducts(order).filter(setting.isWorthFusing);
  const products = found.length > 0 ? withScoresUnused(found, program.outputs) : [];
  if (products.length === 0) return program;

  const groups = new Map(
    shareKernels(products).flatMap((group) => group.map(({ contraction }) => [contraction, group])),
  );
  const done = new Map<Value, Value>();
  const rewritten = (value: Value): Value => {
    const { primitive, sources, dtype, dims } = value;
    if (sources.length === 0) return value;
    const group = groups.get(value);
    if (group && !done.has(value)) {
      const results = new AttentionKernel(group[0].anchor.view.shape, setting, rewritten).build(group);
      for (const [i, { contraction }] of group.entries()) done.set(contraction, results[i]);
    } else if (!done.has(value)) {
      const own = sources.map(rewritten);
      done.set(value, primitive.kind === "view" ? own[0].view(primitive.view) : new Value(primitive, own, dtype, dims));
    }
    return done.get(value) as Value;
  };
  // In order, which keeps both the recursion shallow and the kernels' order as it was.
  order.forEach(rewritten);
  return { ...program, outputs: program.outputs.map(rewritten) };
}
