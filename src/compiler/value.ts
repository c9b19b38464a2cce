import { fromValues } from "../core/create.ts";
import {
  checkElementCount,
  type DType,
  dtypes,
  integerRange,
  isComplex,
  isFloat,
  isInexact,
  isInteger,
  MAX_ELEMENTS,
} from "../core/dtypes.ts";
import { blank, fromNumbers } from "../core/elements.ts";
import { internal } from "../core/errors.ts";
import {
  broadcastShapes,
  type Dims,
  dimsAlwaysEqual,
  formatShape,
  indicesUpTo,
  type Shape,
  shapesCompatible,
  sizeOf,
  stridesOf,
} from "../core/shape.ts";
import {
  areConcrete,
  atMost,
  equals,
  isSymbolic,
  lessThan,
  minus,
  pin,
  pinAll,
  plus,
  type Size,
  times,
} from "../core/size.ts";
import type { Complex, HostTensor } from "../core/tensor.ts";
import type { BinaryOp, CompareOp, MapOp, Primitive, ReduceOp, SizeConstantBuilder, UnaryOp } from "./primitives.ts";
import { compose, contiguous, isContiguous, type View } from "./view.ts";

/** A value, or a constant that takes the dtype of the value beside it. */
export type Operand = Value | Size | bigint | boolean | Complex;

let nextId = 0;

/** The result of a primitive. Lowerings build programs by calling these methods, which broadcast as NumPy does. */
export class Value {
  /** Increases as values are made, so it orders each after its sources. */
  readonly id = nextId++;
  readonly primitive: Primitive;
  readonly sources: readonly Value[];
  readonly dtype: DType;
  /** Its shape and its number of elements, which may be symbolic. */
  readonly dims: Dims;
  readonly count: Size;
  /** The mark that `topologicalOrder` leaves, which is several times quicker than a set. */
  lastSearch = 0;

  constructor(primitive: Primitive, sources: readonly Value[], dtype: DType, shape: Dims) {
    this.primitive = primitive;
    this.sources = sources;
    this.dtype = dtype;
    this.dims = shape;
    this.count = sizeOf(shape);
  }

  /** `dims` for code that needs plain numbers. Reading it pins any symbolic size. */
  get shape(): Shape {
    return pinAll(this.dims);
  }

  /** `count` for code that needs a plain number. Reading it pins a symbolic one. */
  get size(): number {
    return pin(this.count);
  }

  get rank(): number {
    return this.dims.length;
  }

  apply(op: UnaryOp): Value {
    return map(op, [this], this.dtype);
  }
  combine(op: BinaryOp, other: Operand): Value {
    return map(op, [this, this.like(other)], this.dtype);
  }
  compare(op: CompareOp, other: Operand): Value {
    return map(op, [this, this.like(other)], "bool");
  }

  neg(): Value {
    return this.apply("neg");
  }
  abs(): Value {
    return this.apply("abs");
  }
  not(): Value {
    return this.apply("not");
  }
  sqrt(): Value {
    return this.apply("sqrt");
  }
  exp(): Value {
    return this.apply("exp");
  }
  log(): Value {
    return this.apply("log");
  }
  square(): Value {
    return this.mul(this);
  }
  reciprocal(): Value {
    return this.like(1).div(this);
  }
  add(other: Operand): Value {
    return this.combine("add", other);
  }
  sub(other: Operand): Value {
    return this.combine("sub", other);
  }
  mul(other: Operand): Value {
    return this.combine("mul", other);
  }
  div(other: Operand): Value {
    return this.combine("div", other);
  }
  min(other: Operand): Value {
    return this.combine("min", other);
  }
  max(other: Operand): Value {
    return this.combine("max", other);
  }
  and(other: Operand): Value {
    return this.combine("and", other);
  }
  or(other: Operand): Value {
    return this.combine("or", other);
  }
  eq(other: Operand): Value {
    return this.compare("eq", other);
  }
  ne(other: Operand): Value {
    return this.compare("ne", other);
  }
  lt(other: Operand): Value {
    return this.compare("lt", other);
  }
  le(other: Operand): Value {
    return this.compare("le", other);
  }
  gt(other: Operand): Value {
    return this.like(other).lt(this);
  }
  ge(other: Operand): Value {
    return this.like(other).le(this);
  }

  /** The operand as a value of this one's dtype. */
  like(operand: Operand): Value {
    if (!(operand instanceof Value)) return scalar(operand, this.dtype);
    if (operand.dtype !== this.dtype) throw internal(`A lowering mixes ${this.dtype} and ${operand.dtype}.`);
    return operand;
  }

  cast(dtype: DType): Value {
    return dtype === this.dtype ? this : map("cast", [this], dtype);
  }

  /** The same bits as another dtype. A narrower one adds a last axis, and a wider one takes it away. */
  bitcast(dtype: DType): Value {
    if (dtype === this.dtype) return this;
    const ratio = dtypes[this.dtype].bytes / dtypes[dtype].bytes;
    if (ratio === 1 && [this.dtype, dtype].every((each) => isFloat(each) || isInteger(each)))
      return map("bitcast", [this], dtype);
    const shape = ratio === 1 ? this.dims : ratio > 1 ? [...this.dims, ratio] : this.dims.slice(0, -1);
    return make({ kind: "reinterpret" }, [this], dtype, shape);
  }

  /** Looks at this value's row-major elements through any strides. */
  view(view: View): Value {
    if (sizeOf(view.shape) === 0) return empty(this.dtype, view.shape);
    checkBounds(view, this.count);
    if (dimsAlwaysEqual(view.shape, this.dims) && isContiguous(view)) return this;
    const merged = this.primitive.kind === "view" && compose(view, this.primitive.view);
    return merged ? this.sources[0].view(merged) : new Value({ kind: "view", view }, [this], this.dtype, view.shape);
  }

  reshape(shape: Dims): Value {
    if (!equals(sizeOf(shape), this.count))
      throw internal(`A lowering reshapes ${formatShape(this.dims)} to ${formatShape(shape)}.`);
    return this.view(contiguous(shape));
  }

  /** Axis `i` of the result is axis `order[i]` of this value. */
  permute(order: readonly number[]): Value {
    const strides = stridesOf(this.dims);
    return this.view({
      shape: order.map((axis) => this.dims[axis]),
      strides: order.map((axis) => strides[axis]),
      offset: 0,
    });
  }

  moveAxis(from: number, to: number): Value {
    return this.permute(indicesUpTo(this.rank).toSpliced(from, 1).toSpliced(to, 0, from));
  }

  /** Inserts an axis of size 1. */
  expandDims(axis: number): Value {
    return this.reshape(this.dims.toSpliced(axis, 0, 1));
  }

  broadcastTo(shape: Dims): Value {
    if (dimsAlwaysEqual(shape, this.dims)) return this;
    if (!shapesCompatible(broadcastShapes(this.dims, shape), shape)) {
      throw internal(`A lowering broadcasts ${formatShape(this.dims)} to ${formatShape(shape)}.`);
    }
    const [own, added] = [stridesOf(this.dims), shape.length - this.rank];
    const strides = shape.map((size, axis) => {
      const from = this.dims[axis - added] ?? 1;
      return from === 1 || !equals(from, size) ? 0 : own[axis - added];
    });
    return this.view({ shape, strides, offset: 0 });
  }

  /** `sizes` elements along each axis, from `starts`, `steps` apart. Steps may be negative. */
  slice(starts: Dims, sizes: Dims, steps?: readonly number[]): Value {
    return this.view(sliceOf(this.dims, starts, sizes, steps));
  }

  sliceAxis(axis: number, start: Size, size: Size, step = 1): Value {
    return this.slice(
      this.dims.map((): Size => 0).with(axis, start),
      this.dims.with(axis, size),
      this.dims.map(() => 1).with(axis, step),
    );
  }

  /** The slice at one index of an axis, without that axis. */
  pick(axis: number, index: Size): Value {
    return this.sliceAxis(axis, index, 1).reshape(this.dims.toSpliced(axis, 1));
  }

  reverse(axes: readonly number[]): Value {
    const starts = this.dims.map((size, axis) => (axes.includes(axis) ? minus(size, 1) : 0));
    return this.slice(
      starts,
      this.dims,
      this.dims.map((_, axis) => (axes.includes(axis) ? -1 : 1)),
    );
  }

  /** Reduces the given axes, which count from the front. Reducing nothing gives the op's identity. */
  reduce(op: ReduceOp, axes: readonly number[], keepDims = false): Value {
    const kept = indicesUpTo(this.rank).filter((axis) => !axes.includes(axis));
    const shape = kept.map((axis) => this.dims[axis]);
    const final = keepDims ? this.dims.map((size, axis) => (axes.includes(axis) ? 1 : size)) : shape;
    if (this.count === sizeOf(shape)) return this.reshape(final);
    if (equals(this.count, 0)) return scalar(identityOf(op, this.dtype), this.dtype).broadcastTo(final);
    const deeper = op === "add" && sumIntoDepth(this, axes);
    if (deeper) return deeper.reshape(final);
    const source = this.permute([...kept, ...indicesUpTo(this.rank).filter((axis) => axes.includes(axis))]);
    return make({ kind: "reduce", op }, [source], this.dtype, shape).reshape(final);
  }

  sum(axes: readonly number[], keepDims = false): Value {
    return this.reduce("add", axes, keepDims);
  }
}

/** No view may reach outside its source: kernels trust this, and check nothing themselves. */
function checkBounds({ shape, strides, offset }: View, size: Size): void {
  let low = offset;
  let high = offset;
  for (let axis = 0; axis < shape.length; axis++) {
    const reach = times(minus(shape[axis], 1), strides[axis]);
    if (lessThan(strides[axis], 0)) low = plus(low, reach);
    else high = plus(high, reach);
  }
  if (!(atMost(0, low) && lessThan(high, size) && isWhole(low) && isWhole(high) && shape.every(isNotNegative)))
    throw internal(`A view of shape ${formatShape(shape)} reaches positions ${low} to ${high} of ${size}.`);
}

const isWhole = (size: Size): boolean => isSymbolic(size) || Number.isInteger(size);
const isNotNegative = (size: Size): boolean => atMost(0, size);

/** Where a slice lies within a row-major array of this shape. */
export function sliceOf(shape: Dims, starts: Dims, sizes: Dims, steps?: readonly number[]): View {
  const dense = stridesOf(shape);
  return {
    shape: sizes,
    strides: dense.map((stride, axis) => (sizes[axis] === 1 ? 0 : times(stride, steps?.[axis] ?? 1))),
    offset: dense.reduce((sum: Size, stride, axis) => plus(sum, times(stride, starts[axis])), 0),
  };
}

/** The value that leaves a reduction unchanged. */
export function identityOf(op: ReduceOp, dtype: DType): number | bigint {
  if (op === "add" || op === "mul") return op === "add" ? 0 : 1;
  if (isInexact(dtype)) return op === "min" ? Number.POSITIVE_INFINITY : Number.NEGATIVE_INFINITY;
  return (dtype === "bool" ? [0, 1] : integerRange(dtype))[op === "min" ? 1 : 0];
}

/** A sum over the batch of a product, as in the gradient of a shared matrix, is one product of greater depth. */
function sumIntoDepth({ primitive, sources, dtype, dims: shape }: Value, axes: readonly number[]): Value | undefined {
  if (primitive.kind !== "contract" || axes.some((axis) => axis >= primitive.batchRank)) return undefined;
  const operands = sources.map((source, i) => {
    const depthStart = i === 0 ? source.rank - primitive.depthRank : primitive.batchRank;
    const all = indicesUpTo(source.rank);
    return source.permute([
      ...all.slice(0, depthStart).filter((axis) => !axes.includes(axis)),
      ...axes,
      ...all.slice(depthStart),
    ]);
  });
  const [batchRank, depthRank] = [primitive.batchRank - axes.length, primitive.depthRank + axes.length];
  return make(
    { kind: "contract", batchRank, depthRank },
    operands,
    dtype,
    shape.filter((_, axis) => !axes.includes(axis)),
  );
}

export function checkCount(count: Size): void {
  if (!atMost(count, MAX_ELEMENTS)) checkElementCount(pin(count));
}

const blankOfShape: SizeConstantBuilder = (_, dtype, shape) => blank(dtype, shape);

/** The shape must have no elements. */
const empty = (dtype: DType, shape: Dims): Value => sizeConstant(dtype, shape, [], blankOfShape);

/** A primitive's result. An empty one is a constant, so that no kernel ever sees an empty tensor. */
export function make(primitive: Primitive, sources: readonly Value[], dtype: DType, shape: Dims): Value {
  if (equals(sizeOf(shape), 0)) return empty(dtype, shape);
  checkCount(sizeOf(shape));
  return new Value(primitive, sources, dtype, shape);
}

export function input(dtype: DType, shape: Dims): Value {
  return new Value({ kind: "input" }, [], dtype, shape);
}

export function constant(tensor: HostTensor): Value {
  return new Value({ kind: "constant", tensor }, [], tensor.dtype, tensor.dims);
}

/** The constant that `build` makes from the values of these sizes. */
export function sizeConstant(dtype: DType, shape: Dims, sizes: readonly Size[], build: SizeConstantBuilder): Value {
  if (areConcrete(shape) && areConcrete(sizes)) return constant(build(sizes, dtype, shape));
  return new Value({ kind: "sizeConstant", sizes, build }, [], dtype, shape);
}

const scalarOfSize: SizeConstantBuilder = (sizes, dtype) =>
  isComplex(dtype) ? fromValues(sizes[0], dtype) : fromNumbers(dtype, [], sizes);

export function scalar(value: Exclude<Operand, Value>, dtype: DType): Value {
  if (isSymbolic(value)) return sizeConstant(dtype, [], [value], scalarOfSize);
  return constant(fromValues(value, dtype));
}

/** Zeros, `false`s or empty strings. */
export function zeros(dtype: DType, shape: Dims): Value {
  return constant(blank(dtype, [])).broadcastTo(shape);
}

/** The values, each broadcast to the shape that they have together. */
export function broadcastAll(values: readonly Value[]): Value[] {
  const shape = values.reduce((sofar, value) => broadcastShapes(sofar, value.dims), values[0]?.dims);
  return values.map((value) => value.broadcastTo(shape));
}

function map(op: MapOp, operands: readonly Value[], dtype: DType): Value {
  const sources = broadcastAll(operands);
  if (equals(sources[0].count, 0)) return empty(dtype, sources[0].dims);
  // Not `make`: a map over sliding windows may be larger than any tensor, since it is never stored.
  return new Value({ kind: "map", op }, sources, dtype, sources[0].dims);
}

/** At least one branch must be a value, which gives the dtype. */
export function select(condition: Value, whenTrue: Operand, whenFalse: Operand): Value {
  const typed = (whenTrue instanceof Value ? whenTrue : whenFalse) as Value;
  return map("select", [condition, typed.like(whenTrue), typed.like(whenFalse)], typed.dtype);
}

export function isNan(x: Value): Value {
  return isFloat(x.dtype) ? x.ne(x) : zeros("bool", x.dims);
}

/** A value of `shape` in which each piece lies at its place. The places must cover it and not overlap. */
export function assemble(pieces: readonly Value[], places: readonly View[], shape: Dims): Value {
  const used = indicesUpTo(pieces.length).filter((i) => sizeOf(places[i].shape) !== 0);
  const total = used.reduce((sum: Size, i) => plus(sum, sizeOf(places[i].shape)), 0);
  if (!equals(total, sizeOf(shape))) throw internal(`Pieces of ${total} elements do not fill ${formatShape(shape)}.`);
  for (const i of used) checkBounds(places[i], sizeOf(shape));
  const sources = used.map((i) => pieces[0].like(pieces[i]).broadcastTo(places[i].shape));
  if (used.length === 1 && isContiguous(places[used[0]])) return sources[0].reshape(shape);
  return make({ kind: "assemble", places: used.map((i) => places[i]) }, sources, pieces[0].dtype, shape);
}

/** A value as a view of another, or of itself. */
export function peelView(value: Value): { source: Value; view: View } {
  const { primitive } = value;
  return primitive.kind === "view"
    ? { source: value.sources[0], view: primitive.view }
    : { source: value, view: contiguous(value.dims) };
}

/** Whether a kernel that reads the value in place finds the elements of its last axis side by side. */
export function hasDenseLastAxis(value: Value): boolean {
  return value.dims.at(-1) === 1 || peelView(value).view.strides.at(-1) === 1;
}

/** The tensor behind a value that has one constant in every element. */
export function uniformConstant(value: Value): HostTensor | undefined {
  const { primitive, count } = peelView(value).source;
  return primitive.kind === "constant" && count === 1 ? primitive.tensor : undefined;
}
