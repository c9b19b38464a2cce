// The vector code of the draws in sampling.ts.

import { custom, eachRow, shareRows } from "../../compiler/custom.ts";
import type { KernelBuilder } from "../../compiler/ir/builder.ts";
import { bytesOf, cast, laneTypeOf } from "../../compiler/ir/casts.ts";
import { abs } from "../../compiler/ir/floats.ts";
import type { Vec } from "../../compiler/ir/instructions.ts";
import { exp, log } from "../../compiler/ir/math.ts";
import { sinAndCos } from "../../compiler/ir/trigonometry.ts";
import { workOf } from "../../compiler/schedule/launch.ts";
import { lanesFor } from "../../compiler/templates/formula.ts";
import { philoxBlock, skipAhead, skipRanges, sweepBlocks } from "../../compiler/templates/philox.ts";
import { denseCursor, inLanes, loadAt, storeAt, sweep } from "../../compiler/templates/sweep.ts";
import type { Value } from "../../compiler/value.ts";
import type { DType } from "../../core/dtypes.ts";
import { type Dims, indicesUpTo, type Shape, sizeOf } from "../../core/shape.ts";
import { ceilDiv, times } from "../../core/size.ts";
import { type Position, uniform } from "./distributions.ts";
import { drawClasses, drawTruncatedNormal, groupSizeOf, RESERVED_PER_VALUE, SMALLEST_UNIFORM } from "./sampling.ts";

/** The uniform numbers of this dtype that one block of words gives, as float64. */
export function uniformsOf(k: KernelBuilder, words: readonly Vec[], dtype: DType): Vec[] {
  const fraction = (word: Vec, bits: number): Vec =>
    k.mul(k.convert(k.signed(k.and(word, 2 ** bits - 1)), "f64"), 2 ** -bits);
  return dtype === "float32"
    ? words.map((word) => fraction(word, 23))
    : [0, 2].map((i) => k.fma(cast(k, words[i + 1], "uint32", "float64"), 2 ** -52, fraction(words[i], 20)));
}

/** The normal numbers that one block of words gives. Each function is computed in float64 and then rounded, as C's are. */
export function boxMuller(k: KernelBuilder, words: readonly Vec[], dtype: DType): Vec[] {
  const uniforms = uniformsOf(k, words, dtype);
  const round = (x: Vec): Vec => k.convert(x, laneTypeOf(dtype));
  const least = dtype === "float32" ? Math.fround(SMALLEST_UNIFORM) : SMALLEST_UNIFORM;
  return indicesUpTo(uniforms.length / 2).flatMap((pair) => {
    const radius = k.unary("sqrt", k.mul(round(log(k, k.max(uniforms[2 * pair], least))), -2));
    const angle = k.convert(round(k.mul(uniforms[2 * pair + 1], 2 * Math.PI)), "f64");
    return sinAndCos(k, angle).map((wave) => k.mul(round(wave), radius));
  });
}

/** Each lane draws for one group, until all the groups of the vector are full. */
function emitTruncatedNormal(k: KernelBuilder, dtype: DType): void {
  const size = groupSizeOf(dtype);
  const reservedBits = Math.log2((size * RESERVED_PER_VALUE) / 4);
  sweepBlocks(k, dtype, k.buffer("source1"), k.buffer("result"), (start, group) => {
    const [counter, block] = [skipRanges(k, start, group, reservedBits), k.copy(k.constant("u32", 0))];
    const values = indicesUpTo(size).map(() => k.copy(k.constant(laneTypeOf(dtype), 0)));
    const filled = k.copy(k.constant("i32", 0));
    k.loop(() => {
      for (const value of boxMuller(k, philoxBlock(k, k.buffer("source0"), skipAhead(k, counter, block)), dtype)) {
        // A rejected value is overwritten by the next.
        for (const [place, slot] of values.entries()) k.copy(k.select(k.eq(filled, place), value, slot), slot);
        k.copy(k.add(filled, k.keep(k.like(filled, 1), k.lt(abs(k, value), 2))), filled);
      }
      k.if(k.any(k.lt(filled, size)), "==", 0, () => k.break());
      k.copy(k.add(block, 1), block);
    });
    return values;
  });
}

/** Standard normal numbers, drawn again until they lie within two deviations. 16-bit ones come as float32. */
export function truncatedNormal({ key, counter }: Position, shape: Dims, wanted: DType): Value {
  const dtype = wanted === "float64" ? wanted : "float32";
  const size = groupSizeOf(dtype);
  const count = times(ceilDiv(sizeOf(shape), size), size);
  return custom(
    {
      name: `truncated normal ${dtype}`,
      interpret: (words, padded) => drawTruncatedNormal({ key: words[0], counter: words[1] }, padded, dtype),
      emit: (k) => emitTruncatedNormal(k, dtype),
      launch: (_, result, { lanes }) => ({
        parameters: {},
        units: ceilDiv(result.count, size),
        work: workOf(result.count, 200 / lanes),
      }),
    },
    [key.reshape([2]), counter.reshape([4])],
    dtype,
    [count],
  )
    .sliceAxis(0, 0, sizeOf(shape))
    .reshape(shape);
}

function emitCategorical(k: KernelBuilder, dtype: DType): void {
  const [classes, samples] = [k.parameter("classes"), k.parameter("samples")];
  eachRow(k, (row, totals) => {
    const logits = denseCursor(dtype, k.add(k.buffer("source0"), k.mul(k.mul(row, classes), bytesOf(dtype))));
    const finite = (x: Vec): Vec => k.select(k.lt(abs(k, x), Number.POSITIVE_INFINITY), x, Number.NEGATIVE_INFINITY);
    let largest = k.copy(k.constant(laneTypeOf(dtype), Number.NEGATIVE_INFINITY));
    sweep(k, classes, [logits], 1, ([from], [lanes]) =>
      k.binary("max", largest, inLanes(k, lanes, finite(loadAt(k, from, lanes)), largest), largest),
    );
    for (let distance = k.lanes / 2; distance >= 1; distance /= 2) largest = k.max(largest, k.swap(largest, distance));
    const peak = k.max(k.convert(largest, "f64"), -Number.MAX_VALUE);
    sweep(k, classes, [logits, denseCursor("float64", totals)], 1, ([from, to], [lanes]) =>
      storeAt(k, to, lanes, exp(k, k.sub(k.convert(finite(loadAt(k, from, lanes)), "f64"), peak))),
    );
    k.withLanes(lanesFor(k.target, ["float64"]), () => {
      const total = k.copy(k.constant("f64", 0));
      k.range(0, k.mul(classes, 8), 8, (index) => {
        k.binary("add", total, k.load("f64", { base: totals, index }, "single"), total);
        k.store({ base: totals, index }, total, "single");
      });
      const first = k.mul(row, samples);
      k.range(first, k.add(first, samples), 1, (sample) => {
        const target = k.mul(k.load("f64", { base: k.buffer("source1"), index: k.mul(sample, 8) }, "single"), total);
        const [low, high] = [k.set(0), k.set(classes)];
        k.while(low, "<", high, () => {
          const middle = k.int("shr", k.add(low, high), 1);
          const isAbove = k.any(k.lt(target, k.load("f64", { base: totals, index: k.mul(middle, 8) }, "single")));
          const goRight = (): unknown => k.int("add", middle, 1, low);
          k.if(isAbove, "==", 0, goRight, () => k.set(middle, high));
        });
        k.storeInt({ base: k.buffer("result"), index: k.mul(sample, 4) }, low);
      });
    });
  });
}

/** For each row of logits, class indices that fill that row of `shape`. A logit that is not finite is never drawn. */
export function categorical(position: Position, logits: Value, shape: Shape, indexType: DType): Value {
  const dtype = logits.dtype === "float32" ? "float32" : "float64";
  const [[rows, samples], classes] = [shape, logits.shape[1]];
  return custom(
    {
      name: `categorical of ${dtype}`,
      interpret: ([given, uniforms]) => drawClasses(given, uniforms),
      emit: (k) => k.withLanes(lanesFor(k.target, [dtype]), () => emitCategorical(k, dtype)),
      launch: () => shareRows(rows, 10 * classes + 100 * samples, { classes, samples }, 8 * classes),
    },
    [logits.cast(dtype), uniform(position, shape, "float64")],
    "int32",
    shape,
  ).cast(indexType);
}
