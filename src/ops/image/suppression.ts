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
  const low = (at: number): number => Math.min(boxes[at], boxes[at + 2]);
  const high = (at: number): number => Math.max(boxes[at], boxes[at + 2]);
  const shared = (a: number, b: number): number =>
    Math.max(fround(Math.min(high(a), high(b)) - Math.max(low(a), low(b))), 0);
  const sharedArea = (a: number, b: number): number => fround(shared(a, b) * shared(a + 1, b + 1));
  return (first, second) => {
    const [a, b] = [offset + first * stride, offset + second * stride];
    const intersection = sharedArea(a, b);
    if (intersection === 0) return 0;
    return fround(intersection / fround(fround(sharedArea(a, a) + sharedArea(b, b)) - intersection));
  };
}

interface Candidate {
  readonly index: number;
  score: number;
  /** How many of the chosen boxes this score has already been decayed against. */
  compared: number;
}

/** Sorts the best last. Of equal scores, the earlier box is better. */
const worstFirst = (a: Detection, b: Detection): number => a.score - b.score || b.index - a.index;

function insertInOrder(queue: Candidate[], candidate: Candidate): void {
  let [low, high] = [0, queue.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (worstFirst(queue[middle], candidate) < 0) low = middle + 1;
    else high = middle;
  }
  queue.splice(low, 0, candidate);
}

/** The boxes that survive, best first. */
export function suppress(scores: ArrayLike<number>, overlapOf: Overlap, limits: Limits): Detection[] {
  const { softSigma = 0 } = limits;
  const queue: Candidate[] = [];
  for (let index = 0; index < scores.length; index++) {
    if (scores[index] > limits.score) queue.push({ index, score: scores[index], compared: 0 });
  }
  queue.sort(worstFirst);

  const chosen: Detection[] = [];
  while (chosen.length < limits.count && queue.length > 0) {
    const candidate = queue.pop() as Candidate;
    if (softSigma === 0) {
      if (!chosen.some(({ index }) => overlapOf(candidate.index, index) > limits.overlap)) chosen.push(candidate);
      continue;
    }
    // Scores decay lazily: a box is chosen once it is the best and nothing new has lowered its score.
    const before = candidate.score;
    for (let i = chosen.length - 1; i >= candidate.compared && candidate.score > limits.score; i--) {
      const decay = Math.exp((-0.5 * overlapOf(candidate.index, chosen[i].index) ** 2) / softSigma);
      candidate.score = fround(candidate.score * fround(decay));
    }
    candidate.compared = chosen.length;
    if (candidate.score === before) chosen.push(candidate);
    else if (candidate.score > limits.score) insertInOrder(queue, candidate);
  }
  return chosen;
}
