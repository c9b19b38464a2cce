import * as tf from "../../src/index.ts";

export type Compilations = Record<"trace" | "graph" | "schedule" | "emit", number>;

function totals(): Compilations {
  const counts = { trace: 0, graph: 0, schedule: 0, emit: 0 };
  const { points } = tf.monitoring.collect().find(({ name }) => name === "tensorloom.compile.duration")!;
  for (const { labels, value } of points) counts[labels.phase as keyof Compilations] = (value as any).count;
  return counts;
}

/** How many times each phase of compilation ran during `body`. */
export async function countCompilations(body: () => unknown): Promise<Compilations> {
  const before = totals();
  await body();
  const after = totals();
  for (const phase of Object.keys(after) as (keyof Compilations)[]) after[phase] -= before[phase];
  return after;
}
