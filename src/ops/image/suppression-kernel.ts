// Greedy non-maximum suppression in vector code. Each class of each image is a problem of its own, and threads share them.
//
// The best box that is left is found through the maximum of each block of scores, so the scores are never sorted. It is
// then compared with a vector of chosen boxes at a time.

import { type CustomKernel, custom, eachRow, shareRows } from "../../compiler/custom.ts";
import type { KernelBuilder } from "../../compiler/ir/builder.ts";
import { abs } from "../../compiler/ir/floats.ts";
import type { Int, Vec } from "../../compiler/ir/instructions.ts";
import { denseCursor, loadAt, storeAt, sweep } from "../../compiler/templates/sweep.ts";
import type { Value } from "../../compiler/value.ts";
import { indicesUpTo, roundUp } from "../../core/shape.ts";

const BLOCK = 256;
/** The score of a box that is out of the running. No score at or below the threshold counts, and so this one never does. */
const GONE = Number.NEGATIVE_INFINITY;
/** A box is its least y and x, its greatest y and x, and its area. */
const FIELDS = 5;

function acrossLanes(k: KernelBuilder, op: "min" | "max", x: Vec): Vec {
  let total = x;
  for (let distance = k.lanes / 2; distance >= 1; distance /= 2) total = k.binary(op, total, k.swap(total, distance));
  return total;
}

/** These two take a whole number of vectors. */
function largestOf(k: KernelBuilder, base: Int, bytes: Int): Vec {
  const largest = k.copy(k.constant("f32", GONE));
  k.range(0, bytes, k.target.vectorBytes, (index) => k.binary("max", largest, k.load("f32", { base, index }), largest));
  return acrossLanes(k, "max", largest);
}

function firstEqualTo(k: KernelBuilder, wanted: Vec, base: Int, bytes: Int): Int {
  const [first, positions] = [k.copy(k.constant("i32", 2 ** 31 - 1)), k.copy(k.constant("i32", 0, 1))];
  k.range(0, bytes, k.target.vectorBytes, (index) => {
    k.binary("min", first, k.select(k.eq(k.load("f32", { base, index }), wanted), positions, first), first);
    k.binary("add", positions, k.lanes, positions);
  });
  k.store({ base: k.scratch }, acrossLanes(k, "min", first), "single");
  return k.loadInt({ base: k.scratch });
}

function boxAt(k: KernelBuilder, base: Int): Vec[] {
  const [y0, x0, y1, x1] = indicesUpTo(4).map((i) => k.load("f32", { base, offset: 4 * i }, "single"));
  return [
    k.min(y0, y1),
    k.min(x0, x1),
    k.max(y0, y1),
    k.max(x0, x1),
    k.mul(abs(k, k.sub(y1, y0)), abs(k, k.sub(x1, x0))),
  ];
}

/** The intersection over union. Where that is 0 / 0, or a corner is NaN, it is NaN and so above no threshold. */
function overlapOf(k: KernelBuilder, a: readonly Vec[], b: readonly Vec[]): Vec {
  const [height, width] = [0, 1].map((i) => k.max(k.sub(k.min(a[i + 2], b[i + 2]), k.max(a[i], b[i])), 0));
  const intersection = k.mul(height, width);
  return k.div(intersection, k.sub(k.add(a[4], b[4]), intersection));
}

function emitSuppression(k: KernelBuilder): void {
  const { vectorBytes } = k.target;
  const [count, capacity, blockBytes] = [k.parameter("count"), k.parameter("capacity"), k.set(4 * BLOCK)];
  const [scoreBytes, peakBytes] = [k.mul(k.parameter("blocks"), 4 * BLOCK), k.mul(k.parameter("peaks"), 4)];
  const threshold = (offset: number): Vec => k.load("f32", { base: k.buffer("source2"), offset }, "single");
  const fill = (at: Int, length: Int, value: Vec): void =>
    sweep(k, length, [denseCursor("int32", at)], 1, ([to], [lanes]) => storeAt(k, to, lanes, value));

  eachRow(k, (row, scores) => {
    const peaks = k.add(scores, scoreBytes);
    // The fields of the chosen boxes, a vector of each in turn. A box of zeros overlaps nothing.
    const chosen = k.add(peaks, peakBytes);
    const list = k.add(k.buffer("result"), k.mul(k.mul(row, capacity), 4));
    fill(scores, k.int("shr", k.sub(chosen, scores), 2), k.constant("f32", GONE));
    fill(chosen, k.parameter("chosenWords"), k.constant("f32", 0));
    fill(list, capacity, k.constant("i32", -1));

    const cursors = [k.add(k.buffer("source1"), k.mul(k.mul(row, count), 4)), scores].map((at) =>
      denseCursor("float32", at),
    );
    const least = threshold(4);
    sweep(k, count, cursors, 1, ([from, to], [lanes]) => {
      const score = loadAt(k, from, lanes);
      storeAt(k, to, lanes, k.select(k.lt(least, score), score, GONE));
    });
    const scoresOf = (block: Int): Int => k.add(scores, k.mul(block, 4 * BLOCK));
    const notePeak = (block: Int): void =>
      k.store({ base: peaks, index: k.mul(block, 4) }, largestOf(k, scoresOf(block), blockBytes), "single");
    k.range(0, k.parameter("blocks"), 1, notePeak);

    const [image, variants] = [k.set(row), k.parameter("variants")];
    const variant = k.int("rem", k.takeDigit(image, k.parameter("classes")), variants);
    const boxes = k.add(k.buffer("source0"), k.mul(k.add(k.mul(k.mul(image, count), variants), variant), 16));
    const taken = k.set(0);
    k.while(taken, "<", capacity, () => {
      const best = largestOf(k, peaks, peakBytes);
      k.if(k.any(k.eq(best, GONE)), "!=", 0, () => k.break());
      const block = firstEqualTo(k, best, peaks, peakBytes);
      const index = k.add(k.mul(block, BLOCK), firstEqualTo(k, best, scoresOf(block), blockBytes));
      k.store({ base: scores, index: k.mul(index, 4) }, k.constant("f32", GONE), "single");
      notePeak(block);

      const [box, limit] = [boxAt(k, k.add(boxes, k.mul(k.mul(index, variants), 16))), threshold(0)];
      const [compared, base] = [k.set(0), k.set(chosen)];
      k.while(compared, "<", taken, () => {
        const others = box.map((_, field) => k.load("f32", { base, offset: field * vectorBytes }));
        k.if(k.any(k.lt(limit, overlapOf(k, box, others))), "!=", 0, () => k.break());
        k.advance(compared, k.lanes);
        k.advance(base, FIELDS * vectorBytes);
      });
      k.if(compared, ">=", taken, () => {
        const lane = k.int("and", taken, k.lanes - 1);
        const place = k.add(chosen, k.mul(k.add(k.mul(k.sub(taken, lane), FIELDS), lane), 4));
        for (const [field, value] of box.entries())
          k.store({ base: place, offset: field * vectorBytes }, value, "single");
        k.storeInt({ base: list, index: k.mul(taken, 4) }, index);
        k.advance(taken, 1);
      });
    });
  });
}

/**
 * The chosen boxes, best first and then -1, as int32 `[images, classes, capacity]`. `boxes` is `[images, count, 1 or
 * classes, 4]`, `scores` is `[images, classes, count]`, and `thresholds` has that of the overlap and that of the score.
 */
export function chosenBoxes(
  boxes: Value,
  scores: Value,
  thresholds: Value,
  capacity: number,
  interpret: CustomKernel["interpret"],
): Value {
  const [images, classes, count] = scores.shape;
  const launch: CustomKernel["launch"] = (_sources, _result, { lanes }) => {
    const blocks = Math.ceil(count / BLOCK);
    const [peaks, chosenWords] = [roundUp(blocks, lanes), FIELDS * roundUp(capacity, lanes)];
    const parameters = { count, capacity, classes, variants: boxes.shape[2], blocks, peaks, chosenWords };
    return shareRows(images * classes, count + 500 * capacity, parameters, 4 * (blocks * BLOCK + peaks + chosenWords));
  };
  const kernel = { name: "non-maximum suppression", interpret, emit: emitSuppression, launch };
  return custom(kernel, [boxes, scores, thresholds], "int32", [images, classes, capacity]);
}
