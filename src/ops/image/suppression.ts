// Greedy non-maximum suppression. Few boxes, soft suppression and given overlaps run here, and the rest in vector code.

import { fromNumbers, numbersOf } from "../../core/elements.ts";
import { indicesUpTo, type Shape } from "../../core/shape.ts";
import type { HostTensor } from "../../core/tensor.ts";
import { runProgram } from "../programs.ts";
import { chosenBoxes } from "./suppression-kernel.ts";

const { fround } = Math;

export interface Detection {
  readonly index: number;
  readonly score: number;
}

export interface Limits {
  readonly count: number;
  /** A box that overlaps a chosen one by more than this is dropped. */
  readonly overlap: number;
  /** Only scores above this count. */
  readonly score: number;
  /** When positive, overlap lowers a box's score by a Gaussian of this variance instead of dropping it. */
  readonly softSigma?: number;
}

export type Overlap = (candidate: number, chosen: number) => number;

/**
 * The intersection over union of boxes that lie `stride` numbers apart, each given by any two opposite corners.
 * Every step rounds to float32, so that a box on the threshold falls on the same side as in TensorFlow.
 */
function intersectionOverUnion(boxes: ArrayLike<number>, count: number, offset: number, stride: number): Overlap {
  // For each box: its least and greatest y, the same of x, and its area.
  const FIELDS = 5;
  const table = new Float32Array(FIELDS * count);
  for (let at = 0, from = offset; at < table.length; at += FIELDS, from += stride) {
    for (let axis = 0; axis < 2; axis++) {
      table[at + 2 * axis] = Math.min(boxes[from + axis], boxes[from + axis + 2]);
      table[at + 2 * axis + 1] = Math.max(boxes[from + axis], boxes[from + axis + 2]);
    }
    table[at + 4] = fround(table[at + 1] - table[at]) * fround(table[at + 3] - table[at + 2]);
  }
  const shared = (a: number, b: number): number =>
    fround(Math.min(table[a + 1], table[b + 1]) - Math.max(table[a], table[b]));
  return (first, second) => {
    const a = FIELDS * first;
    const b = FIELDS * second;
    // One branch for all four sides, since which of them tells two boxes apart cannot be predicted.
    const areApart =
      +(table[a] >= table[b + 1]) |
      +(table[b] >= table[a + 1]) |
      +(table[a + 2] >= table[b + 3]) |
      +(table[b + 2] >= table[a + 3]);
    const intersection = areApart ? 0 : fround(shared(a, b) * shared(a + 2, b + 2));
    return intersection === 0 ? 0 : fround(intersection / fround(fround(table[a + 4] + table[b + 4]) - intersection));
  };
}

/** The boxes that are left, as a heap with the best on top. Of equal scores, the earlier box is better. */
class Candidates {
  readonly scores: Float64Array;
  readonly #heap: Int32Array;
  size = 0;

  constructor(scores: ArrayLike<number>, threshold: number) {
    this.scores = new Float64Array(scores);
    this.#heap = new Int32Array(scores.length);
    for (let index = 0; index < scores.length; index++) if (scores[index] > threshold) this.#heap[this.size++] = index;
    for (let at = (this.size >> 1) - 1; at >= 0; at--) this.sink(at);
  }

  get best(): number {
    return this.#heap[0];
  }

  #beats(a: number, b: number): boolean {
    return this.scores[a] > this.scores[b] || (this.scores[a] === this.scores[b] && a < b);
  }

  /** Restores the order after the score at this place of the heap has fallen. */
  sink(from: number): void {
    const heap = this.#heap;
    const index = heap[from];
    let at = from;
    for (let child = 2 * at + 1; child < this.size; at = child, child = 2 * at + 1) {
      if (child + 1 < this.size && this.#beats(heap[child + 1], heap[child])) child++;
      if (!this.#beats(heap[child], index)) break;
      heap[at] = heap[child];
    }
    heap[at] = index;
  }

  dropBest(): void {
    this.#heap[0] = this.#heap[--this.size];
    this.sink(0);
  }
}

/** The boxes that survive, best first. */
export function suppress(given: ArrayLike<number>, overlapOf: Overlap, limits: Limits): Detection[] {
  const { softSigma = 0 } = limits;
  const candidates = new Candidates(given, limits.score);
  const { scores } = candidates;
  /** How many of the chosen boxes each score has already been decayed against. */
  const compared = new Int32Array(softSigma === 0 ? 0 : scores.length);
  const chosen: Detection[] = [];
  while (chosen.length < limits.count && candidates.size > 0) {
    const index = candidates.best;
    const score = scores[index];
    if (softSigma === 0) {
      let apart = 0;
      while (apart < chosen.length && !(overlapOf(index, chosen[apart].index) > limits.overlap)) apart++;
      if (apart === chosen.length) chosen.push({ index, score });
      candidates.dropBest();
      continue;
    }
    // Scores decay lazily: a box is chosen once it is the best and nothing new has lowered its score.
    for (let i = chosen.length - 1; i >= compared[index] && scores[index] > limits.score; i--) {
      const decay = Math.exp((-0.5 * overlapOf(index, chosen[i].index) ** 2) / softSigma);
      scores[index] = fround(scores[index] * fround(decay));
    }
    compared[index] = chosen.length;
    if (scores[index] === score) chosen.push({ index, score });
    if (scores[index] !== score && scores[index] > limits.score) candidates.sink(0);
    else candidates.dropBest();
  }
  return chosen;
}

/** Calls `choose` for each class of each image. */
const eachClass = <T>(images: number, classes: number, choose: (image: number, label: number) => T): T[][] =>
  indicesUpTo(images).map((image) => indicesUpTo(classes).map((label) => choose(image, label)));

type Scores = (image: number, label: number) => ArrayLike<number>;

function suppressInTurn(boxes: HostTensor, classes: number, scoresOf: Scores, limits: Limits): Detection[][][] {
  const [[images, count, variants], coordinates] = [boxes.dims, numbersOf(boxes)];
  let overlap: Overlap;
  return eachClass(images, classes, (image, label) => {
    if (label < variants)
      overlap = intersectionOverUnion(coordinates, count, 4 * (image * count * variants + label), 4 * variants);
    return suppress(scoresOf(image, label), overlap, limits);
  });
}

/** The twin of `chosenBoxes`. */
function listInTurn([boxes, scores, thresholds]: readonly HostTensor[], shape: Shape): HostTensor {
  const [[, classes, count], capacity, [overlap, score]] = [scores.dims, shape[2], numbersOf(thresholds)];
  const scoresOf: Scores = (image, label) =>
    numbersOf(scores)
      .subarray((image * classes + label) * count)
      .subarray(0, count);
  const lists = suppressInTurn(boxes, classes, scoresOf, { count: capacity, overlap, score }).flat();
  return fromNumbers(
    "int32",
    shape,
    lists.flatMap((list) => indicesUpTo(capacity).map((i) => list[i]?.index ?? -1)),
  );
}

/** With fewer scores, JavaScript is done sooner than a kernel is planned for a new number of boxes. */
const WORTH_A_KERNEL = 2048;

/**
 * The boxes that survive in each class of each image. `boxes` is `[images, count, 1 or classes, 4]`, and `scores` is
 * `[images, count, classes]`.
 */
export function suppressBoxes(boxes: HostTensor, scores: HostTensor, limits: Limits): Detection[][][] {
  const [[images, count, classes], allScores] = [scores.dims, numbersOf(scores)];
  const scoreOf = (image: number, label: number, index: number): number =>
    allScores[(image * count + index) * classes + label];
  if (limits.softSigma || scores.size < WORTH_A_KERNEL) {
    const scoresOf: Scores = (image, label) => new Float32Array(count).map((_, index) => scoreOf(image, label, index));
    return suppressInTurn(boxes, classes, scoresOf, limits);
  }
  const capacity = Math.min(limits.count, count);
  const thresholds = fromNumbers("float32", [2], [limits.overlap, limits.score]);
  const lists = runProgram(`NonMaxSuppression of ${capacity}`, [boxes, scores, thresholds], (corners, all, both) =>
    chosenBoxes(corners.cast("float32"), all.cast("float32").permute([0, 2, 1]), both, capacity, listInTurn),
  ).storage as Int32Array;
  return eachClass(images, classes, (image, label) => {
    const start = (image * classes + label) * capacity;
    const indices = lists.subarray(start, start + capacity).filter((index) => index >= 0);
    return Array.from(indices, (index) => ({ index, score: scoreOf(image, label, index) }));
  });
}
