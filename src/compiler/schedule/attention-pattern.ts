// Finds attention among a program's primitives: a product, a softmax along one of its axes, and a second product over
// either axis, with any elementwise work between them. That covers scales, masks, biases and dropout, and the gradients too.
// Views are followed by their strides, so it does not matter how the graph spells its transposes, reshapes and products.

import { type Dims, indicesUpTo, sizeOf, stridesOf } from "../../core/shape.ts";
import { areConcrete, exampleOf, roughlyAtMost, type Size, times } from "../../core/size.ts";
import type { Primitive } from "../primitives.ts";
import type { Value } from "../value.ts";
import { compose, contiguous, type Split, splitAxis, splitsToCompose, type View } from "../view.ts";
import { divisorWithin } from "./reductions.ts";

/** These bound the search, and a kernel's code. */
const MAX_STEPS = 160;
/** The scores of a deeper product cost more to compute again than to store. */
const MAX_DEPTH = 512;
/** Up to this many elements, a mask is quicker to read from the caches than to compute for each head. */
const SMALL_MASK = 256 * 1024;
/** Threads share the gradients of keys and values by batch entry, so a smaller batch than this is cut into parts. */
const [ENOUGH_ENTRIES, LEAST_PART] = [16, 128];

/** A value, seen at each index of the scores. */
export interface Seen {
  readonly value: Value;
  readonly view: View;
}

/** A matrix at each index of the scores' batch. Its rows are the queries or the keys, and these are its columns. */
export interface ScoreFactor extends Seen {
  readonly features: Size;
  readonly featureStride: Size;
}

/** How the kernel gets a value: from memory, from its `args`, as the product of two factors, or from Philox. */
export interface Step extends Seen {
  readonly args?: readonly Step[];
  readonly isGenerated?: boolean;
  readonly factors?: { readonly queries: ScoreFactor; readonly keys: ScoreFactor };
}

/** A product that reads scores. All its views have the axes `[...batch, queries, keys]`. */
export interface ScoreProduct {
  readonly contraction: Value;
  readonly scores: Step;
  readonly factor: ScoreFactor;
  /** Whether it sums over the queries, as the gradients of keys and values do, or else over the keys. */
  readonly sumsQueries: boolean;
  /** The stride of each axis in the contraction's result, and then that of the features. An axis that is summed has 0. */
  readonly resultStrides: Dims;
  /** The softmax's maximum. Products that see it alike can share a kernel. */
  readonly anchor: Seen;
}

type Contraction = Extract<Primitive, { kind: "contract" }>;

/** Follows the scores back from a product that reads them. */
class Tracer {
  readonly steps = new Map<string, Step>();
  /** Set if an axis of the scores must be split before the tracing can go on. */
  split: Split | undefined;
  anchor: Seen | undefined;
  #keys: number | undefined;
  readonly #queries: number | undefined;

  /** A first tracing finds the axes of the keys and of the queries, and a second one is told them. */
  constructor(keys?: number, queries?: number) {
    this.#keys = keys;
    this.#queries = queries;
  }

  get keys(): number | undefined {
    return this.#keys;
  }

  compose(outer: View, inner: View): View | undefined {
    const composed = compose(outer, inner);
    if (!composed) this.split ??= splitsToCompose(outer, inner)?.[0];
    return composed;
  }

  visit(value: Value, view: View): Step {
    const key = `${value.id} ${JSON.stringify(view)}`;
    if (!this.steps.has(key)) {
      // It is counted before its sources are, which bounds the depth.
      this.steps.set(key, { value, view });
      const step = this.steps.size <= MAX_STEPS && !this.split && this.#expand(value, view);
      if (step) this.steps.set(key, step);
    }
    return this.steps.get(key) as Step;
  }

  #expand(value: Value, view: View): Step | undefined {
    const { primitive, sources } = value;
    switch (primitive.kind) {
      case "view": {
        const composed = this.compose(view, primitive.view);
        return composed && this.visit(sources[0], composed);
      }
      case "map": {
        if (!this.#isComputed(value, view)) return undefined;
        const step = { value, view, args: sources.map((source) => this.visit(source, view)) };
        // Random words that must be stored are kept as the mask that they give, which is smaller.
        return value.dtype === "bool" && readsRandomWords(step) ? undefined : step;
      }
      case "philox":
        return this.#isConsecutive(view) ? { value, view, isGenerated: true } : undefined;
      case "reduce":
        return this.#reduction(value, view);
      case "contract":
        return this.#product(value, view, primitive);
      default:
        return undefined;
    }
  }

  /** What queries or heads share is computed once, if it is small. */
  #isComputed(value: Value, { shape, strides }: View): boolean {
    if (this.#queries !== undefined && strides[this.#queries] === 0) return false;
    const isShared = this.#queries !== undefined && strides.at(-1) !== 0 && value.count !== sizeOf(shape);
    return !(isShared && strides.includes(0) && roughlyAtMost(value.count, SMALL_MASK));
  }

  /** Whether the scores of consecutive queries see consecutive elements. */
  #isConsecutive({ shape, strides }: View): boolean {
    return this.#queries !== undefined && strides.at(-1) === 1 && strides[this.#queries] === shape.at(-1);
  }

  #reduction(value: Value, { shape, strides, offset }: View): Step | undefined {
    const [source] = value.sources;
    const length = sizeOf(source.dims.slice(value.rank));
    const axis = strides.findIndex((stride, i) => stride === 0 && shape[i] === length);
    const isAlongKeys = axis >= 0 && axis === (this.#keys ?? axis) && source.count === sizeOf(shape);
    if (!isAlongKeys || value.dtype !== "float32") return undefined;
    this.#keys = axis;
    const view = { shape, strides, offset };
    if (isMaximum(value) && value.id < (this.anchor?.value.id ?? Infinity)) this.anchor = { value, view };
    const wide = strides.map((stride) => times(stride, length)).with(axis, 1);
    return { value, view, args: [this.visit(source, { shape, strides: wide, offset: times(offset, length) })] };
  }

  #product(value: Value, view: View, { batchRank, depthRank }: Contraction): Step | undefined {
    const [a, b] = value.sources;
    const features = sizeOf(a.dims.slice(a.rank - depthRank));
    if (value.dtype !== "float32" || value.count !== sizeOf(view.shape) || exampleOf(features) > MAX_DEPTH)
      return undefined;
    const [ofA, ofB] = [stridesOf(a.dims), stridesOf(b.dims)];
    const rowRank = a.rank - batchRank - depthRank;
    const [left, right] = [
      [...ofA.slice(0, a.rank - depthRank), 0],
      [...ofB.slice(0, batchRank), ...new Array<Size>(rowRank).fill(0), 1],
    ].map((strides) => this.compose(view, { shape: value.dims, strides, offset: 0 }));
    if (!left || !right) return undefined;
    const both: ScoreFactor[] = [
      { value: a, view: left, features, featureStride: 1 },
      { value: b, view: right, features, featureStride: b.dims[b.rank - 1] },
    ];
    // In the first tracing it does not matter which is which.
    const axis = this.#keys;
    const [queries, keys] = axis === undefined || left.strides[axis] === 0 ? both : both.toReversed();
    const fits =
      this.#queries === undefined ||
      (queries.view.strides[axis as number] === 0 && keys.view.strides[this.#queries] === 0);
    return fits ? { value, view, factors: { queries, keys } } : undefined;
  }
}

const isMaximum = ({ primitive }: Value): boolean => primitive.kind === "reduce" && primitive.op === "max";

const readsRandomWords = (step: Step): boolean =>
  [...stepsBehind(step)].some(({ value, isGenerated }) => value.primitive.kind === "philox" && !isGenerated);

/** Three views over one operand of a contraction: of that operand, of the other one, and of the result. */
function viewsAround(contraction: Value, side: number): { views: View[]; features: Size; featureStrides: Dims } {
  const { batchRank, depthRank } = contraction.primitive as Contraction;
  const [a, b] = contraction.sources;
  const [ofA, ofB, ofResult] = [a, b, contraction].map(({ dims }) => stridesOf(dims));
  const [depthStart, none] = [a.rank - depthRank, (count: number): Dims => new Array<Size>(count).fill(0)];
  const columns = b.dims[b.rank - 1];
  const [other, result] =
    side === 0
      ? [
          [...ofB.slice(0, batchRank), ...none(depthStart - batchRank), ...ofB.slice(batchRank, -1)],
          [...ofResult.slice(0, -1), ...none(depthRank)],
        ]
      : [
          [...ofA.slice(0, batchRank), ...ofA.slice(depthStart), 0],
          [...ofResult.slice(0, batchRank), ...none(depthRank), 1],
        ];
  const own = contiguous(contraction.sources[side].dims);
  return {
    views: [own, { ...own, strides: other }, { ...own, strides: result }],
    features: side === 0 ? columns : sizeOf(a.dims.slice(batchRank, depthStart)),
    featureStrides: side === 0 ? [1, 1] : [sizeOf(a.dims.slice(depthStart)), columns],
  };
}

const withAxes = ({ shape, strides, offset }: View, axes: readonly number[]): View => ({
  shape: axes.map((axis) => shape[axis]),
  strides: axes.map((axis) => strides[axis]),
  offset,
});

/** The view with parts of its queries as one more axis of the batch, if that is small. */
function withEnoughEntries(view: View): View {
  const sizes: Dims = view.shape.slice(0, -1);
  if (!areConcrete(sizes)) return view;
  const [axis, queries] = [sizes.length - 1, sizes[sizes.length - 1]];
  const parts = divisorWithin(
    queries,
    2,
    Math.min(ENOUGH_ENTRIES / sizeOf<number>(sizes.slice(0, -1)), queries / LEAST_PART),
  );
  return parts ? splitAxis(view, { axis, factor: queries / parts }) : view;
}

/** The contraction as a product with scores, if its operand on this side is made of them. */
function asScoreProduct(contraction: Value, side: number): ScoreProduct | undefined {
  const [scores, other] = side === 0 ? contraction.sources : contraction.sources.toReversed();
  const { views: whole, features, featureStrides } = viewsAround(contraction, side);
  let views = whole.map((view) =>
    withAxes(
      view,
      indicesUpTo(scores.rank).filter((axis) => scores.dims[axis] !== 1),
    ),
  );
  let survey: Tracer;
  for (;;) {
    survey = new Tracer();
    survey.visit(scores, views[0]);
    const { split } = survey;
    if (!split) break;
    views = views.map((view) => splitAxis(view, split));
  }
  const { anchor, keys } = survey;
  const products = [...survey.steps.values()].flatMap(({ factors }) => (factors ? [Object.values(factors)] : []));
  if (!anchor || keys === undefined || products.length === 0) return undefined;

  // Queries share their keys and values. So do grouped heads, and then the longer axis is taken.
  const [{ shape }, { strides: ofOther }, { strides: ofResult }] = views;
  const sumsQueries = ofResult[keys] !== 0;
  const outer = indicesUpTo(shape.length)
    .filter((axis) => axis !== keys)
    .sort((a, b) => exampleOf(anchor.view.strides[b]) - exampleOf(anchor.view.strides[a]));
  const queries = outer
    .filter((axis) => (sumsQueries ? ofResult[axis] === 0 : ofOther[axis] === 0))
    .filter((axis) =>
      products.some((pair) => pair.some(({ view }) => view.strides[keys] !== 0 && view.strides[axis] === 0)),
    )
    .sort((a, b) => exampleOf(shape[a]) - exampleOf(shape[b]))
    .at(-1);
  if (queries === undefined || (sumsQueries && ofOther[keys] !== 0)) return undefined;

  const order = [...outer.filter((axis) => axis !== queries), queries, keys];
  const [own, factor, result] = views.map((view) => withEnoughEntries(withAxes(view, order)));
  const tracer = new Tracer(own.shape.length - 1, own.shape.length - 2);
  const step = tracer.visit(scores, own);
  const isWhole = !tracer.split && tracer.steps.size <= MAX_STEPS && step.view.strides.at(-1) !== 0;
  if (!isWhole || !tracer.anchor || !step.args) return undefined;
  return {
    contraction,
    scores: step,
    factor: { value: other, view: factor, features, featureStride: featureStrides[0] },
    sumsQueries,
    resultStrides: [...result.strides, featureStrides[1]],
    anchor: tracer.anchor,
  };
}

/** How far along a product, a maximum and an exponential lie behind a value, with no other product after them. */
const [AFTER_PRODUCT, AFTER_MAXIMUM, AFTER_EXP] = [1, 2, 3];

/** `order` has a program's values, each after its sources. */
export function findScoreProducts(order: readonly Value[]): ScoreProduct[] {
  const progress = new Map<Value, number>();
  const found: ScoreProduct[] = [];
  for (const value of order) {
    const { primitive, sources } = value;
    if (primitive.kind === "contract" && value.dtype === "float32") {
      progress.set(value, AFTER_PRODUCT);
      const side = sources.findIndex((source) => progress.get(source) === AFTER_EXP);
      const product = side >= 0 && asScoreProduct(value, side);
      if (product) found.push(product);
    } else if (primitive.kind === "map" || primitive.kind === "view" || primitive.kind === "reduce") {
      let reached = sources.reduce((most, source) => Math.max(most, progress.get(source) ?? 0), 0);
      if (reached === AFTER_PRODUCT && isMaximum(value)) reached = AFTER_MAXIMUM;
      if (reached === AFTER_MAXIMUM && primitive.kind === "map" && primitive.op === "exp") reached = AFTER_EXP;
      if (reached > 0) progress.set(value, reached);
    }
  }
  return found;
}

/** The steps behind some scores, each after its arguments. */
export function stepsBehind(scores: Step, found = new Set<Step>()): Set<Step> {
  if (found.has(scores)) return found;
  for (const arg of scores.args ?? []) stepsBehind(arg, found);
  return found.add(scores);
}
