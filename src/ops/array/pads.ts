// Ops that surround a tensor with a constant, or with its own mirror image.

import { pad } from "../../compiler/builders.ts";
import { type SizedInfo, sizesIn } from "../../compiler/sized-info.ts";
import type { Value } from "../../compiler/value.ts";
import { assemble, sliceOf } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import { indexTypes } from "../../core/dtypes.ts";
import { invalidArgument } from "../../core/errors.ts";
import { indicesUpTo, type PartialDims, UNKNOWN, withRank } from "../../core/shape.ts";
import { atMost, equals, lessThan, minus, plus, type Size } from "../../core/size.ts";
import type { Tensor } from "../../core/tensor.ts";
import { shapeOf } from "../compose.ts";
import { defineOp } from "../define.ts";
import { knownInts } from "../inference.ts";
import { addSizes, type Margins, partialMargins, toMargins } from "./inference.ts";
import { Unpack } from "./joins.ts";
import { Slice } from "./slices.ts";

type PadInputs<T> = Readonly<Record<"input" | "paddings", T>>;
type Resize = (size: Size, margins: Margins<Size | null>, axis: number) => Size;

function resized({ input, paddings }: PadInputs<SizedInfo>, resize: Resize): PartialDims {
  const margins = partialMargins(paddings, input.shape?.length ?? UNKNOWN, "paddings");
  return (
    margins && withRank(input.shape, margins.length, "input").map((size, axis) => resize(size, margins[axis], axis))
  );
}

const grow: Resize = (size, margins) => addSizes(size, ...margins);

/** Crops a padded tensor's gradient to the region of the input. */
function cropLike(upstream: Tensor, { input, paddings }: PadInputs<Tensor>): Tensor {
  const known = knownInts(paddings.info());
  const begin = known
    ? toMargins(known).map(([before]) => before)
    : Unpack({ value: paddings }, { num: 2, axis: 1 })[0];
  return Slice({ input: upstream, begin, size: shapeOf(input, paddings.dtype) });
}

const padAttrs = { T: attr.type(), Tpaddings: attr.type(indexTypes, "int32") };

export const Pad = defineOp("Pad", {
  inputs: { input: "T", paddings: "Tpaddings" },
  outputs: { output: "T" },
  attrs: padAttrs,
  symbolic: true,
  shape: (inputs) => resized(inputs, grow),
  constantInputs: ["paddings"],
  movesOnly: true,
  lower: ({ input, paddings }) => pad(input, toMargins(sizesIn(paddings))),
  gradient: { saves: ["paddings"], input: cropLike },
});

export const PadV2 = defineOp("PadV2", {
  inputs: { input: "T", paddings: "Tpaddings", constant_values: "T" },
  outputs: { output: "T" },
  attrs: padAttrs,
  symbolic: true,
  shape(inputs) {
    withRank(inputs.constant_values.shape, 0, "constant_values");
    return resized(inputs, grow);
  },
  constantInputs: ["paddings"],
  movesOnly: true,
  lower: ({ input, paddings, constant_values }) => pad(input, toMargins(sizesIn(paddings)), constant_values),
  // TensorFlow gives constant_values no gradient.
  gradient: { saves: ["paddings"], input: cropLike },
});

type MirrorMode = "REFLECT" | "SYMMETRIC";

const mirrorAttrs = { ...padAttrs, mode: attr.oneOf<MirrorMode>(["REFLECT", "SYMMETRIC"]) };

/** How many elements at each edge the mirror image leaves out. */
const skippedBy = (mode: MirrorMode): number => (mode === "REFLECT" ? 1 : 0);

function checkMirrored(size: Size, margins: Margins<Size | null>, axis: number, mode: MirrorMode): void {
  if (size === UNKNOWN || margins.every((amount) => amount === null || atMost(amount, minus(size, skippedBy(mode)))))
    return;
  const limit = mode === "REFLECT" ? "less than" : "at most";
  throw invalidArgument(`${mode} paddings of axis ${axis} must be ${limit} ${size}, but are ${margins.join(" and ")}.`);
}

/** Each padded axis triples the pieces, so only this many axes are padded in one pass over memory. */
const AXES_AT_ONCE = 2;

function mirror(x: Value, margins: readonly Margins<Size>[], skipped: number): Value {
  const axes = indicesUpTo(x.rank).filter((axis) => margins[axis].some((amount) => amount !== 0));
  if (axes.length === 0) return x;
  let [shape, pieces] = [x.dims, [{ piece: x, starts: x.dims.map((): Size => 0) }]];
  const now = axes.slice(0, AXES_AT_ONCE);
  for (const axis of now) {
    const [[before, after], size] = [margins[axis], x.dims[axis]];
    shape = shape.with(axis, plus(plus(before, size), after));
    pieces = pieces.flatMap(({ piece, starts }) => [
      { piece: piece.sliceAxis(axis, plus(before, skipped - 1), before, -1), starts },
      { piece, starts: starts.with(axis, before) },
      {
        piece: piece.sliceAxis(axis, minus(size, 1 + skipped), after, -1),
        starts: starts.with(axis, plus(before, size)),
      },
    ]);
  }
  const padded = assemble(
    pieces.map(({ piece }) => piece),
    pieces.map(({ piece, starts }) => sliceOf(shape, starts, piece.dims)),
    shape,
  );
  return mirror(
    padded,
    margins.map((own, axis) => (now.includes(axis) ? [0, 0] : own)),
    skipped,
  );
}

/** Adds each margin of an axis to the elements that it mirrors. */
function foldAxis(x: Value, axis: number, [before, after]: Margins<Size>, skipped: number): Value {
  const size = minus(x.dims[axis], plus(before, after));
  const folded = (last: Size, count: Size, to: Size): Value[] => {
    const around = x.dims.map((_, i): Margins<Size> => (i === axis ? [to, minus(size, plus(to, count))] : [0, 0]));
    return equals(count, 0) ? [] : [pad(x.sliceAxis(axis, last, count, -1), around)];
  };
  const images = [
    ...folded(minus(before, 1), before, skipped),
    ...folded(minus(x.dims[axis], 1), after, minus(size, plus(skipped, after))),
  ];
  return images.reduce((total, image) => total.add(image), x.sliceAxis(axis, before, size));
}

export const MirrorPad = defineOp("MirrorPad", {
  inputs: { input: "T", paddings: "Tpaddings" },
  outputs: { output: "T" },
  attrs: mirrorAttrs,
  symbolic: true,
  shape: (inputs, { mode }) =>
    resized(inputs, (size, margins, axis) => {
      checkMirrored(size, margins, axis, mode);
      return grow(size, margins, axis);
    }),
  constantInputs: ["paddings"],
  movesOnly: true,
  lower: ({ input, paddings }, { mode }) => mirror(input, toMargins(sizesIn(paddings)), skippedBy(mode)),
  gradient: {
    saves: ["paddings"],
    input: (upstream, { paddings }, { mode }) => MirrorPadGrad({ input: upstream, paddings }, { mode }),
  },
});

export const MirrorPadGrad = defineOp("MirrorPadGrad", {
  inputs: { input: "T", paddings: "Tpaddings" },
  outputs: { output: "T" },
  attrs: mirrorAttrs,
  symbolic: true,
  shape: (inputs, { mode }) =>
    resized(inputs, (padded, margins, axis) => {
      const total = addSizes(...margins);
      if (padded === UNKNOWN || total === UNKNOWN) return UNKNOWN;
      if (lessThan(padded, total))
        throw invalidArgument(`the paddings of axis ${axis} add up to more than its size, ${padded}.`);
      checkMirrored(minus(padded, total), margins, axis, mode);
      return minus(padded, total);
    }),
  constantInputs: ["paddings"],
  lower: ({ input, paddings }, { mode }) =>
    toMargins(sizesIn(paddings)).reduce((x, margins, axis) => foldAxis(x, axis, margins, skippedBy(mode)), input),
  gradient: {
    saves: ["paddings"],
    input: (upstream, { paddings }, { mode }) => MirrorPad({ input: upstream, paddings }, { mode }),
  },
});
