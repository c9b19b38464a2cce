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
export function intersectionOverUnion(boxes: ArrayLike<number>, count: number, offset = 0, stride = 4): Overlap {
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
