// The functions of `keras.ops` that make tensors, or move their elements.

import * as array from "../../api/array/index.ts";
import * as indexing from "../../api/indexing/index.ts";
import * as linalg from "../../api/linalg/index.ts";
import * as math from "../../api/math/index.ts";
import { moveAxis } from "../../api/nn/axes.ts";
import * as signal from "../../api/signal/index.ts";
import { fromValues } from "../../core/create.ts";
import { invalidArgument, unimplemented } from "../../core/errors.ts";
import { indicesUpTo, normalizeAxis } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { XlaDynamicUpdateSlice } from "../../ops/array/updates.ts";
import { add, mul, sub } from "../../ops/compose.ts";
import { checkChoice } from "../builtin/checks.ts";
import { floatx } from "../dtype-policy.ts";
import { sizeAt, sizesOf } from "../layers/sizes.ts";
import { getItem } from "./arguments.ts";
import { along, expandDims, flatten, knownSize, moveAxes, sliceAlong } from "./axes.ts";
import { definer } from "./definition.ts";
import { castTo, promoteAsTensorFlow, promoteStrongly, promoteTo, promoteWeakly, toFloat } from "./dtypes.ts";

const [numpy, core, einops, eager] = ["numpy", "core", "einops", undefined].map(definer);

const raised = (x: Tensor, rank: number): Tensor => expandDims(x, indicesUpTo(Math.max(0, rank - x.rank)));
const counting = (length: Tensor | number): Tensor => math.range(0, length, { dtype: "int32" });

/** The shape or the counts, whichever is shorter, is padded with leading ones. */
function tile(given: Tensor, counts: readonly number[]): Tensor {
  const x = raised(given, counts.length);
  return array.tile(x, [...new Array(x.rank - counts.length).fill(1), ...counts]);
}

function split(x: Tensor, sections: number | number[], axis = 0): Tensor[] {
  if (typeof sections === "number") return array.split(x, sections, { axis });
  return [0, ...sections].map((start, i) => sliceAlong(x, axis, { start, stop: sections[i] }));
}

/** The first parts take one more where the size does not divide. */
function splitUnevenly(x: Tensor, parts: number | number[], axis: number): Tensor[] {
  if (typeof parts !== "number") return split(x, parts, axis);
  const size = knownSize(x, axis);
  return array.split(
    x,
    indicesUpTo(parts).map((i) => Math.floor(size / parts) + Number(i < size % parts)),
    { axis },
  );
}

function fromStart(given: Tensor, x: Tensor, axis: number): Tensor {
  const indices = castTo(given, "int32");
  return indexing.where(math.less(indices, 0), add(indices, sizeAt(x, axis)), indices);
}

const take = (x: Tensor, indices: Tensor, axis: number): Tensor =>
  indexing.gather(x, fromStart(indices, x, axis), { axis: normalizeAxis(axis, x.rank) });

function takeAlongAxis(x: Tensor, given: Tensor, axis: number | undefined): Tensor {
  if (axis === undefined) return take(flatten(x), given, 0);
  if (x.rank !== given.rank)
    throw invalidArgument(`the indices must have rank ${x.rank}, but have rank ${given.rank}.`);
  const [values, indices] = [x, fromStart(given, x, axis)].map((each) => moveAxis(each, axis, -1));
  const leading = sizesOf(values)
    .slice(0, -1)
    .map((size, i) =>
      size === 1 ? sizesOf(indices)[i] : typeof size === "number" ? size : math.maximum(size, sizeAt(indices, i)),
    );
  const spread = (each: Tensor): Tensor => array.broadcastTo(each, [...leading, ...sizesOf(each).slice(-1)]);
  return moveAxis(indexing.gather(spread(values), spread(indices), { batchDims: x.rank - 1 }), -1, axis);
}

const joining = (join: (xs: Tensor[]) => Tensor) => numpy("xs", (xs, numbers) => join(promoteStrongly(xs, numbers)));
const concatenate = (xs: Tensor[], axis: number | undefined): Tensor =>
  axis === undefined ? array.concat(xs.map(flatten), 0) : array.concat(xs, axis);

/** The column minus the row, for each element of a matrix. */
const offsets = (rows: Tensor | number, columns: Tensor | number): Tensor =>
  sub(counting(columns), array.expandDims(counting(rows), 1));

const triangle = (keeps: (offset: Tensor, k: number) => Tensor) =>
  numpy(
    "x; k=0",
    (x: Tensor, k): Tensor => indexing.where(keeps(offsets(sizeAt(x, -2), sizeAt(x, -1)), k), x, array.zerosLike(x)),
  );

export const diagonal = (x: Tensor, k: number, axis1: number, axis2: number): Tensor =>
  linalg.diagPart(moveAxes(x, [axis1, axis2], [-2, -1]), { k });

function rotate(x: Tensor, k: number, [first, second]: number[]): Tensor {
  const turns = ((k % 4) + 4) % 4;
  const flipped = array.reverse(x, [[], [second], [first, second], [first]][turns]);
  return turns % 2 === 0 ? flipped : moveAxes(flipped, [first, second], [second, first]);
}

function scatterUpdate(x: Tensor, given: Tensor, values: Tensor, reduction: string | undefined): Tensor {
  const { tensorScatterNdUpdate: replace, tensorScatterNdAdd, tensorScatterNdMax, tensorScatterNdMin } = indexing;
  const table = { add: tensorScatterNdAdd, max: tensorScatterNdMax, min: tensorScatterNdMin };
  const scatter = reduction === undefined ? replace : table[checkChoice(reduction, "reduction", ["add", "max", "min"])];
  return scatter(x, castTo(given, "int32"), castTo(values, x.dtype));
}

/** Reshapes and transposes by a pattern such as "b (h w) c -> b h w c". One size in each group may be left out. */
function rearrange(x: Tensor, pattern: string, lengths: Readonly<Record<string, number>> = {}): Tensor {
  const [from, to = []] = pattern
    .split("->")
    .map((side) => (side.match(/\(.*?\)|\w+/g) ?? []).map((group): string[] => group.match(/\w+/g) ?? []));
  const names = from.flat();
  if (from.length !== x.rank || String(names.toSorted()) !== String(to.flat().sort()))
    throw invalidArgument(`the pattern "${pattern}" does not fit a tensor of rank ${x.rank}.`);
  const sizes = sizesOf(x);
  const parts = array.reshape(
    x,
    from.flatMap((group, i) => {
      const [size, known] = [sizes[i], group.reduce((product, name) => product * (lengths[name] ?? 1), 1)];
      return group.map(
        (name) => lengths[name] ?? (typeof size === "number" ? size / known : math.floorDiv(size, known)),
      );
    }),
  );
  const partSizes = sizesOf(parts);
  const times = (a: Tensor | number, b: Tensor | number) =>
    typeof a === "number" && typeof b === "number" ? a * b : mul(a, b);
  const moved = array.transpose(parts, { perm: to.flat().map((name) => names.indexOf(name)) });
  return array.reshape(
    moved,
    to.map((group) => group.map((name): Tensor | number => partSizes[names.indexOf(name)]).reduce(times, 1)),
  );
}

function evenlySpaced(start: unknown, stop: unknown, num: number, endpoint: boolean, axis: number): Tensor {
  const [from, to] = promoteWeakly([start, stop], "float").map(toFloat);
  return sliceAlong(math.linspace(from, to, endpoint ? num : num + 1, { axis }), axis, { stop: num });
}

/** A symmetric window, from its value at each position between -1 and 1. */
const window = (at: (position: number) => number) =>
  eager(
    "size",
    (size: number): Tensor =>
      fromValues(
        indicesUpTo(size).map((i) => at(size === 1 ? 0 : (2 * i) / (size - 1) - 1)),
        floatx(),
      ),
  );

const filled = (value: number) =>
  eager("shape; dtype?", (shape, dtype): Tensor => castTo(array.fill([shape].flat(), value), dtype ?? floatx()));
const filledLike = (make: (x: Tensor) => Tensor) => numpy("x; dtype?", (x, dtype) => castTo(make(x), dtype));

export const rearranging = {
  getItem: numpy("x, key", getItem),
  reshape: numpy("x; newshape", (x, shape): Tensor => array.reshape(x, typeof shape === "number" ? [shape] : shape)),
  slice: core("x, start; shape", (x, start, shape): Tensor => array.slice(x, start, shape)),
  sliceUpdate: core(
    "x, start, updates",
    (input: Tensor, start, update): Tensor =>
      XlaDynamicUpdateSlice({
        input,
        update: castTo(update, input.dtype),
        indices: Array.isArray(start) ? array.stack(promoteAsTensorFlow(start, "int")) : start,
      }),
  ),
  scatter: core(
    "indices, values; shape",
    (indices, values, shape): Tensor => indexing.scatterNd(castTo(indices, "int32"), values, shape),
  ),
  scatterUpdate: core("x, indices, updates; reduction?", scatterUpdate),
  ravel: numpy("x", flatten),
  expandDims: numpy("x; axis", (x, axis) => expandDims(x, [axis].flat())),
  squeeze: numpy("x; axis?", (x, axis): Tensor => array.squeeze(x, { axis })),
  transpose: numpy("x; axes?", (x, perm): Tensor => array.transpose(x, { perm })),
  swapaxes: numpy("x; axis1, axis2", (x, a, b) => moveAxes(x, [a, b], [b, a])),
  moveaxis: numpy("x; source, destination", moveAxes),
  rearrange: einops("x, pattern, **lengths", rearrange),
  concatenate: numpy("xs; axis=0", (xs, axis, numbers) => concatenate(promoteStrongly(xs, numbers), axis)),
  append: numpy("x1, x2; axis?", (a, b, axis, numbers) => concatenate(promoteStrongly([a, b], numbers), axis)),
  stack: numpy("xs; axis=0", (xs, axis, numbers): Tensor => array.stack(promoteWeakly(xs, numbers), { axis })),
  hstack: joining((xs) => array.concat(xs, xs[0].rank === 1 ? 0 : 1)),
  vstack: joining((xs) => array.concat(xs, 0)),
  dstack: joining((xs) =>
    array.concat(
      xs.map((x) => (x.rank < 3 ? array.expandDims(raised(x, 2), 2) : x)),
      2,
    ),
  ),
  unstack: core("x; num?, axis=0", (x, num, axis): Tensor[] => array.unstack(x, { axis, num })),
  split: numpy("x; indicesOrSections, axis=0", split),
  arraySplit: numpy("x; indicesOrSections, axis=0", splitUnevenly),
  hsplit: numpy("x; indicesOrSections", (x: Tensor, sections) => split(x, sections, x.rank === 1 ? 0 : 1)),
  vsplit: numpy("x; indicesOrSections", (x, sections) => split(x, sections, 0)),
  dsplit: numpy("x; indicesOrSections", (x, sections) => split(x, sections, 2)),
  tile: numpy("x; repeats", (x, repeats) => tile(x, [repeats].flat())),
  repeat: numpy("x; repeats, axis?", (x, repeats, axis): Tensor => array.repeat(x, repeats, { axis })),
  flip: numpy("x; axis?", (x: Tensor, axis?: number): Tensor => array.reverse(x, [axis ?? indicesUpTo(x.rank)].flat())),
  fliplr: numpy("x", (x): Tensor => array.reverse(x, [1])),
  flipud: numpy("x", (x): Tensor => array.reverse(x, [0])),
  rot90: numpy("x; k=1, axes=[0,1]", rotate),
  roll: numpy("x; shift, axis?", (x, shift, axis) => along(x, axis, (values, at) => array.roll(values, shift, at))),
  broadcastTo: numpy("x; shape", (x, shape): Tensor => array.broadcastTo(x, shape)),
  pad: numpy(
    "x; padWidth, mode='constant', ^constantValues?",
    (x, width, mode: string, constantValues): Tensor =>
      array.pad(x, width, { mode: mode.toUpperCase() as never, constantValues }),
  ),
  take: numpy("x, indices; axis?", (x, indices, axis) => take(axis === undefined ? flatten(x) : x, indices, axis ?? 0)),
  takeAlongAxis: numpy("x, indices; axis?", takeAlongAxis),
  unravelIndex: numpy("indices; shape", (indices: Tensor, shape: number[]): Tensor[] =>
    shape.map((size, i) =>
      math.floorMod(
        math.floorDiv(
          indices,
          shape.slice(i + 1).reduce((a, b) => a * b, 1),
        ),
        size,
      ),
    ),
  ),
  meshgrid: numpy("...xs; indexing='xy'", (xs: unknown[], order, numbers): Tensor[] =>
    array.meshgrid(...promoteStrongly(xs, numbers).map(flatten), { indexing: order }),
  ),
  diag: numpy("x; k=0", (x: Tensor, k): Tensor => (x.rank === 1 ? linalg.diag(x, { k }) : diagonal(x, k, 0, 1))),
  diagflat: numpy("x; k=0", (x, k): Tensor => linalg.diag(flatten(x), { k })),
  diagonal: numpy("x; offset=0, axis1=0, axis2=1", diagonal),
  tril: triangle(math.lessEqual),
  triu: triangle(math.greaterEqual),
  vander: numpy("x; N?, increasing=false", (x: Tensor, count, increasing) => {
    const [values, powers] = [toFloat(x), counting(count ?? sizeAt(x, 0))];
    return castTo(
      math.pow(array.expandDims(values, -1), castTo(increasing ? powers : array.reverse(powers, [0]), values.dtype)),
      x.dtype,
    );
  }),
  size: numpy("x", (x): Tensor => array.size(x)),
  zerosLike: filledLike(array.zerosLike),
  onesLike: filledLike(array.onesLike),
  emptyLike: filledLike(array.zerosLike),
  fullLike: numpy(
    "x, fillValue; dtype?",
    (x: Tensor, value, dtype, numbers): Tensor =>
      array.broadcastTo(promoteTo(value, dtype ?? x.dtype, numbers), sizesOf(x)),
  ),
  full: numpy(
    "; shape, ^fillValue, dtype?",
    (shape, value, dtype, numbers): Tensor =>
      array.broadcastTo(promoteTo(value, dtype ?? floatx(), numbers), [shape].flat()),
  ),
  zeros: filled(0),
  ones: filled(1),
  empty: filled(0),
  eye: eager("N, M?, k=0; dtype?", (n, m, k, dtype) => castTo(math.equal(offsets(n, m ?? n), k), dtype ?? floatx())),
  identity: eager("N; dtype?", (n, dtype) => castTo(math.equal(offsets(n, n), 0), dtype ?? floatx())),
  tri: eager("N, M?, k=0; dtype?", (n, m, k, dtype) =>
    castTo(math.lessEqual(offsets(n, m ?? n), k), dtype ?? floatx()),
  ),
  arange: numpy("start, stop?, step?; dtype?", (start, stop, step, dtype, numbers) => {
    const [from, to, delta] = promoteWeakly([...(stop === undefined ? [0, start] : [start, stop]), step ?? 1], numbers);
    return castTo(math.range(from, to, delta), dtype);
  }),
  linspace: numpy(
    "start, stop; num=50, endpoint=true, retstep=false, dtype?, axis=0",
    (start, stop, num, endpoint, withStep, dtype, axis) => {
      if (withStep) throw unimplemented("retstep is not supported.");
      return castTo(evenlySpaced(start, stop, num, endpoint, axis), dtype);
    },
  ),
  logspace: numpy(
    "start, stop; num=50, endpoint=true, base=10, dtype?, axis=0",
    (start, stop, num, endpoint, base: number, dtype, axis) =>
      castTo(math.pow(base, evenlySpaced(start, stop, num, endpoint, axis)), dtype),
  ),
  geomspace: numpy("start, stop; num=50, endpoint=true, dtype?, axis=0", (start, stop, num, endpoint, dtype, axis) => {
    const ends = promoteWeakly([start, stop], "float").map(toFloat);
    const [from, to] = ends.map((end) => math.log(math.abs(end)));
    return castTo(
      mul(
        evenlySpaced(math.sign(ends[0]), math.sign(ends[1]), num, endpoint, axis),
        math.exp(evenlySpaced(from, to, num, endpoint, axis)),
      ),
      dtype,
    );
  }),
  bartlett: window((t) => 1 - Math.abs(t)),
  blackman: window((t) => 0.42 + 0.5 * Math.cos(Math.PI * t) + 0.08 * Math.cos(2 * Math.PI * t)),
  hamming: window((t) => 0.54 + 0.46 * Math.cos(Math.PI * t)),
  hanning: window((t) => 0.5 + 0.5 * Math.cos(Math.PI * t)),
  kaiser: eager("size; beta", (size, beta): Tensor => signal.kaiserWindow(size, { beta })),
};
