// Greedy non-maximum suppression over plain arrays.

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
export function intersectionOverUnion(boxes: ArrayLike<number>, offset = 0, stride = 4): Overlap {
  const side = (at: number): number => Math.abs(fround(boxes[at + 2] - boxes[at]));
  const area = (at: number): number => fround(side(at) * side(at + 1));
  const shared = (a: number, b: number): number => {
    const high = Math.min(Math.max(boxes[a], boxes[a + 2]), Math.max(boxes[b], boxes[b + 2]));
    const low = Math.max(Math.min(boxes[a], boxes[a + 2]), Math.min(boxes[b], boxes[b + 2]));
    return Math.max(fround(high - low), 0);
  };
  return (first, second) => {
    const a = offset + first * stride;
    const b = offset + second * stride;
    const height = shared(a, b);
    const intersection = height === 0 ? 0 : fround(height * shared(a + 1, b + 1));
    return intersection === 0 ? 0 : fround(intersection / fround(fround(area(a) + area(b)) - intersection));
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
