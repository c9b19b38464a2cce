// The forward-backward sums of connectionist temporal classification (Graves, 2006), for one sequence.

const IMPOSSIBLE = Number.NEGATIVE_INFINITY;

function logAdd(a: number, b: number): number {
  if (a === IMPOSSIBLE || b === IMPOSSIBLE) return Math.max(a, b);
  return Math.max(a, b) + Math.log1p(Math.exp(-Math.abs(a - b)));
}

function logSoftmax(logits: Float64Array): Float64Array {
  const total = logits.reduce(logAdd, IMPOSSIBLE);
  return logits.map((logit) => logit - total);
}

/** For each step and state, the log-probability of all the paths that arrive there, before that step's own output. */
function arrivals(steps: readonly Float64Array[], states: readonly number[], mergeRepeated: boolean): Float64Array[] {
  const table = [Float64Array.from(states, (_, state) => (state < 2 ? 0 : IMPOSSIBLE))];
  for (const [time, step] of steps.slice(0, -1).entries()) {
    const before = table[time].map((arrival, state) => arrival + step[states[state]]);
    table.push(
      before.map((stayed, state) => {
        const isBlank = state % 2 === 0;
        const maySkipBlank = !isBlank && state > 1 && !(mergeRepeated && states[state] === states[state - 2]);
        const moved = logAdd(state > 0 ? before[state - 1] : IMPOSSIBLE, maySkipBlank ? before[state - 2] : IMPOSSIBLE);
        return mergeRepeated || isBlank ? logAdd(stayed, moved) : moved;
      }),
    );
  }
  return table;
}

/** The negative log-probability of `labels`, and its gradient for each step's logits. The last class is the blank. */
export function alignmentLoss(
  logits: readonly Float64Array[],
  labels: readonly number[],
  mergeRepeated: boolean,
): { loss: number; gradient: Float64Array[] } {
  const steps = logits.map(logSoftmax);
  const blank = steps[0].length - 1;
  const states = [blank, ...labels.flatMap((label) => [label, blank])];
  const forward = arrivals(steps, states, mergeRepeated);
  // The rules for a path are symmetric, so the backward pass is the forward pass on reversed input.
  const backward = arrivals(steps.toReversed(), states.toReversed(), mergeRepeated).reverse();
  const through = (time: number, state: number): number =>
    forward[time][state] + steps[time][states[state]] + backward[time][states.length - 1 - state];

  const total = states.reduce((sum, _, state) => logAdd(sum, through(0, state)), IMPOSSIBLE);
  const gradient = steps.map((step, time) => {
    const slopes = step.map(Math.exp);
    if (total === IMPOSSIBLE) return slopes;
    for (const [state, label] of states.entries()) slopes[label] -= Math.exp(through(time, state) - total);
    return slopes;
  });
  return { loss: -total, gradient };
}
