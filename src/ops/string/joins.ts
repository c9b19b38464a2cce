import { attr } from "../../core/attrs.ts";
import { allocate, checkElementCount, indexTypes } from "../../core/dtypes.ts";
import { fromNumbers, fromStrings, intsOf, numbersOf, stringsOf } from "../../core/elements.ts";
import { invalidArgument, outOfRange } from "../../core/errors.ts";
import {
  indicesUpTo,
  mergeShapes,
  type PartialShape,
  type Shape,
  sizeOf,
  stridesOf,
  UNKNOWN,
  unknownShape,
  withRank,
  withRankAtLeast,
} from "../../core/shape.ts";
import { encodeText } from "../../core/text.ts";
import { defineOp } from "../define.ts";
import { knownInts, knownScalar } from "../inference.ts";
import { joinBytes } from "./bytes.ts";
import { rowsOf } from "./rows.ts";

function joinedAxes(given: readonly number[], rank: number): number[] {
  const axes = given.map((axis) => {
    if (axis < -rank || axis >= rank) throw outOfRange(`axis ${axis} is outside an input of rank ${rank}.`);
    return axis < 0 ? axis + rank : axis;
  });
  if (new Set(axes).size < axes.length) throw invalidArgument(`the axes [${given.join(", ")}] name one axis twice.`);
  return axes;
}

/** The flat offsets of all positions along some axes, of which the last varies fastest. */
function offsetsAlong(axes: readonly number[], shape: Shape): number[] {
  const strides = stridesOf(shape);
  return axes.reduce(
    (offsets, axis) => offsets.flatMap((offset) => indicesUpTo(shape[axis]).map((i) => offset + i * strides[axis])),
    [0],
  );
}

export const ReduceJoin = defineOp("ReduceJoin", {
  inputs: { inputs: "string", reduction_indices: "int32" },
  outputs: { output: "string" },
  attrs: { keep_dims: attr.bool(false), separator: attr.string("") },
  shape({ inputs: { shape }, reduction_indices }, { keep_dims }): PartialShape {
    const given = knownInts(reduction_indices);
    if (!shape || !given) return shape && keep_dims ? unknownShape(shape.length) : null;
    const axes = joinedAxes(given, shape.length);
    return shape.flatMap((size, axis) => (axes.includes(axis) ? (keep_dims ? [1] : []) : [size]));
  },
  kernel({ inputs, reduction_indices }, { separator }, { shapes }) {
    if (inputs.size === 0) return fromStrings(shapes, allocate("string", sizeOf(shapes)));
    const [texts, glue] = [stringsOf(inputs), encodeText(separator)];
    const axes = joinedAxes(intsOf(reduction_indices), inputs.rank);
    const kept = indicesUpTo(inputs.rank).filter((axis) => !axes.includes(axis));
    // The axis that is named first is joined first.
    const offsets = offsetsAlong(axes.toReversed(), inputs.dims);
    const partsAt = (start: number): Uint8Array[] => offsets.map((offset) => texts[start + offset]);
    return fromStrings(
      shapes,
      offsetsAlong(kept, inputs.dims).map((start) => joinBytes(partsAt(start), glue)),
    );
  },
  gradient: null,
});

export const UnsortedSegmentJoin = defineOp("UnsortedSegmentJoin", {
  inputs: { inputs: "string", segment_ids: "Tindices", num_segments: "Tnumsegments" },
  outputs: { output: "string" },
  attrs: { separator: attr.string(""), Tindices: attr.type(indexTypes), Tnumsegments: attr.type(indexTypes, "int32") },
  shape({ inputs, segment_ids, num_segments }) {
    const count = knownScalar(num_segments, "num_segments");
    if (count !== undefined && count < 0) throw invalidArgument(`num_segments must not be negative, but is ${count}.`);
    const ids = withRankAtLeast(segment_ids.shape, 1, "segment_ids");
    if (!inputs.shape || !ids) return null;
    mergeShapes(inputs.shape.slice(0, ids.length), ids, "the leading axes of inputs and segment_ids");
    return [count ?? UNKNOWN, ...inputs.shape.slice(ids.length)];
  },
  kernel({ inputs, segment_ids }, { separator }, { shapes }) {
    const [texts, width, glue] = [stringsOf(inputs), sizeOf(shapes.slice(1)), encodeText(separator)];
    const output = allocate("string", sizeOf(shapes));
    const parts = new Map<number, Uint8Array[]>();
    for (const [row, id] of numbersOf(segment_ids).entries()) {
      if (id < 0 || id >= shapes[0]) throw invalidArgument(`segment id ${id} is outside [0, ${shapes[0]}).`);
      for (let column = 0; column < width; column++) {
        const [text, target] = [texts[row * width + column], id * width + column];
        const earlier = parts.get(target);
        // TensorFlow puts no separator after the empty strings that start a segment.
        if (earlier) earlier.push(text);
        else if (text.length > 0) parts.set(target, [text]);
      }
    }
    for (const [target, list] of parts) output[target] = joinBytes(list, glue);
    return fromStrings(shapes, output);
  },
});

export const StringNGrams = defineOp("StringNGrams", {
  inputs: { data: "string", data_splits: "Tsplits" },
  outputs: { ngrams: "string", ngrams_splits: "Tsplits" },
  attrs: {
    separator: attr.string(),
    ngram_widths: attr.ints(undefined, { minimum: 0 }),
    left_pad: attr.string(),
    right_pad: attr.string(),
    pad_width: attr.int(),
    preserve_short_sequences: attr.bool(),
    Tsplits: attr.type(indexTypes, "int64"),
  },
  shape({ data, data_splits }, { ngram_widths }) {
    if (ngram_widths.some((width) => width < 1)) {
      throw invalidArgument(`ngram_widths must all be positive, but are [${ngram_widths.join(", ")}].`);
    }
    withRank(data.shape, 1, "data");
    return { ngrams: [UNKNOWN], ngrams_splits: withRank(data_splits.shape, 1, "data_splits") };
  },
  kernel({ data, data_splits }, attrs) {
    const { ngram_widths, pad_width, preserve_short_sequences, Tsplits } = attrs;
    const [glue, left, right] = [attrs.separator, attrs.left_pad, attrs.right_pad].map(encodeText);
    const ngrams: Uint8Array[] = [];
    const addWindows = (tokens: readonly Uint8Array[], width: number, padding: number): void => {
      const count = Math.max(0, tokens.length + 2 * padding - width + 1);
      checkElementCount(count * width);
      for (let start = -padding; start < count - padding; start++) {
        const parts = indicesUpTo(width).map((i) => (start + i < 0 ? left : (tokens[start + i] ?? right)));
        ngrams.push(joinBytes(parts, glue));
      }
    };

    const splits = new Float64Array(data_splits.size);
    // With no data at all, TensorFlow makes no n-grams of padding alone.
    const rows = data.size === 0 || data_splits.size === 0 ? [] : rowsOf(data_splits, data.size);
    for (const [row, [start, end]] of rows.entries()) {
      const tokens = stringsOf(data).slice(start, end);
      for (const width of ngram_widths) {
        addWindows(tokens, width, pad_width < 0 ? width - 1 : Math.min(pad_width, width - 1));
      }
      if (preserve_short_sequences && tokens.length > 0 && ngrams.length === splits[row]) {
        if (pad_width < 0) throw invalidArgument("a short sequence is kept only when pad_width is not negative.");
        addWindows(tokens, tokens.length + 2 * pad_width, pad_width);
      }
      splits[row + 1] = ngrams.length;
    }
    return {
      ngrams: fromStrings([ngrams.length], ngrams),
      ngrams_splits: fromNumbers(Tsplits, data_splits.dims, splits),
    };
  },
});
