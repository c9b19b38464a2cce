import { CommandListBuilder } from "../src/backends/commands/builder.ts";
import { open } from "../src/backends/selection.ts";
import { KernelBuilder } from "../src/compiler/ir/builder.ts";

const [SUMS, ITERATIONS, UNITS] = [12, 1_000_000, 48];

/** The GFLOP/s of a loop of nothing but independent multiply-adds, or `undefined` without machine code. */
export async function measurePeak(threads: number): Promise<number | undefined> {
  const machine = open("x86");
  if (machine instanceof Error) return undefined;
  const k = new KernelBuilder(machine.target);
  const [factor, ...sums] = Array.from({ length: SUMS + 1 }, () => k.copy(k.constant("f32", 0)));
  k.eachUnit(() =>
    k.repeat(ITERATIONS, () => {
      for (const sum of sums) k.fma(factor, factor, sum, sum);
    }),
  );
  // The spec only names a step in a profile.
  const step = {
    spec: { template: "philox" } as const,
    kernel: k.finish(),
    parameterOffset: 0,
    units: UNITS,
    work: UNITS * ITERATIONS,
  };
  const plan = {
    stepsBeforeChecks: 0,
    inPlace: [],
    steps: [step],
    parameters: new Int32Array(),
    arenaBytes: 0,
    buffers: [],
    outputs: [],
  };
  const commands = new CommandListBuilder();
  commands.bind(plan, [])(0);
  const list = commands.finish();
  const runOnce = (): void => machine.run(list, { buffers: [], scalars: [] }, threads);
  // Threads start as work adds up.
  for (let run = 0; run < threads; run++) runOnce();
  await machine.pool.ready(threads);
  const times = Array.from({ length: 7 }, () => {
    const start = performance.now();
    runOnce();
    return performance.now() - start;
  });
  return (2 * machine.target.lanes * SUMS * ITERATIONS * UNITS) / Math.min(...times) / 1e6;
}
