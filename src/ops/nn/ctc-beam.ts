// The beam search of connectionist temporal classification. It prunes in TensorFlow's order, and so keeps the same paths.

/** The log probabilities of a prefix: that its last step was a blank, that it was a label, and of either. */
interface Chances {
  readonly blank: number;
  readonly label: number;
  readonly total: number;
}

interface Prefix {
  readonly parent: Prefix | undefined;
  readonly label: number;
  readonly children: Prefix[];
  before: Chances;
  now: Chances;
}

export interface Path {
  readonly labels: number[];
  readonly logProbability: number;
}

const NEVER: Chances = { blank: -Infinity, label: -Infinity, total: -Infinity };

const logAdd = (a: number, b: number): number =>
  a === -Infinity ? b : Math.max(a, b) + Math.log1p(Math.exp(-Math.abs(a - b)));

/** The chance that `parent` can be followed by a new label. A repeated one needs a blank between. */
const beforeLabel = (parent: Prefix, label: number): number =>
  parent.label === label ? parent.before.blank : parent.before.total;

const labelsOf = (prefix: Prefix): number[] => {
  const labels: number[] = [];
  for (let at = prefix; at.parent; at = at.parent) labels.push(at.label);
  return labels.reverse();
};

/** The likeliest label sequences, best first. The last class is the blank. */
export function beamSearch(steps: readonly Float64Array[], width: number): Path[] {
  const beam: Prefix[] = [
    { parent: undefined, label: -1, children: [], before: NEVER, now: { blank: 0, label: -Infinity, total: 0 } },
  ];
  for (const logits of steps) {
    const [norm, blankClass] = [logits.reduce(logAdd), logits.length - 1];
    const branches = [...beam];
    for (const prefix of branches) prefix.before = prefix.now;
    for (const prefix of branches) {
      const { parent, before } = prefix;
      const entered = parent && parent.now.total > -Infinity ? beforeLabel(parent, prefix.label) : -Infinity;
      const label = parent ? logAdd(before.label, entered) + logits[prefix.label] - norm : -Infinity;
      const blank = before.total + logits[blankClass] - norm;
      prefix.now = { blank, label, total: logAdd(blank, label) };
    }
    beam.sort((a, b) => b.now.total - a.now.total);
    const hasRoomFor = (total: number): boolean =>
      total > -Infinity && (beam.length < width || total > beam[width - 1].now.total);
    for (const parent of branches) {
      if (!hasRoomFor(parent.before.total)) continue;
      for (let label = 0; label < blankClass; label++) {
        const known = parent.children[label];
        if (known && known.now.total > -Infinity) continue;
        const total = beforeLabel(parent, label) + logits[label] - norm;
        if (!hasRoomFor(total)) {
          if (known) known.before = NEVER;
          continue;
        }
        const child = known ?? { parent, label, children: [], before: NEVER, now: NEVER };
        parent.children[label] = child;
        child.now = { blank: -Infinity, label: total, total };
        if (beam.length === width) (beam.pop() as Prefix).now = NEVER;
        beam.splice(beam.findLastIndex(({ now }) => now.total >= total) + 1, 0, child);
      }
    }
  }
  return beam.map((prefix) => ({ labels: labelsOf(prefix), logProbability: prefix.now.total }));
}
