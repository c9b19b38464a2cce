// Has the contenders take turns at each piece of work, so that a slow spell of the machine falls on all of them alike.

import { measure } from "./contenders.ts";
import type { Measurement, Work } from "./protocol.ts";
import type { Contender, Row } from "./rows.ts";

const ROUNDS = 10;
/** Each is a new process, which takes seconds. */
const START_ROUNDS = 5;
/** V8 takes about this long to finish optimising, on a core that the work needs too. */
const WARM_UP_SECONDS = 1.5;

interface Entry {
  readonly contender: Contender;
  readonly work: Work;
}

const keyOf = ({ contender, work }: Entry): string => `${contender} ${work}`;

/** Entries that some row compares are in one group. A model's batch sizes are too. */
function groupEntries(rows: readonly Row[]): Entry[][] {
  const groups = new Map<string, Map<string, Entry>>();
  for (const { work, ours, peers, against } of rows) {
    const subject = work.replace(/^(model:\w+):\d+$/, "$1");
    const group = groups.get(subject) ?? new Map<string, Entry>();
    const entries = [
      { contender: ours, work },
      ...peers.map((contender) => ({ contender, work: against?.work ?? work })),
    ];
    for (const entry of entries) group.set(keyOf(entry), entry);
    groups.set(subject, group);
  }
  return [...groups.values()].map((group) => [...group.values()]);
}

/** Looks up a contender's times for a piece of work, from all rounds together. */
export type Find = (contender: Contender, work: Work) => Measurement;

export async function timeInRounds(rows: readonly Row[], seconds: number): Promise<Find> {
  const results = new Map<string, Measurement>();
  for (const entries of groupEntries(rows)) {
    const keep = entries.map(({ work }) => work);
    const isStart = keep[0].startsWith("start:");
    console.error(`timing ${keep[0]}`);
    // A single op has little JavaScript to optimise.
    const share = keep[0].startsWith("op:") ? 1 / 4 : 1;
    for (const entry of isStart ? [] : entries) {
      const warm = await measure(entry.contender, { work: entry.work, keep, seconds: share * WARM_UP_SECONDS });
      if (warm.refusal) results.set(keyOf(entry), warm);
    }
    const able = entries.filter((entry) => !results.has(keyOf(entry)));
    for (let round = 0; round < (isStart ? START_ROUNDS : ROUNDS); round++) {
      for (const entry of able) {
        const latest = await measure(entry.contender, { work: entry.work, keep, seconds: (share * seconds) / ROUNDS });
        const earlier = results.get(keyOf(entry))?.milliseconds ?? [];
        results.set(keyOf(entry), { ...latest, milliseconds: [...earlier, ...latest.milliseconds] });
      }
    }
  }
  return (contender, work) => results.get(keyOf({ contender, work })) as Measurement;
}
