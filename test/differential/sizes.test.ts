import fc from "fast-check";
import { expect, test } from "vitest";
import { countCompilations } from "../support/compilations.ts";
import { backends } from "../support/modes.ts";
import { compareOverSizes } from "./compare.ts";
import { sizedPrograms } from "./sized-programs.ts";

for (const seed of [1, 2]) {
  test(`one compiled function gives the reference's values and gradients at many sizes [seed ${seed}]`, async () => {
    let calls = 0;
    const property = fc.property(sizedPrograms, (instances) => {
      calls += instances.length * backends.length;
      compareOverSizes(instances, backends);
    });
    const { graph } = await countCompilations(() => fc.assert(property, { seed, numRuns: 40 }));
    // Otherwise most calls would not have tested an instance of a template. Each trace also counts once.
    expect(graph).toBeLessThan(calls);
  }, 600_000);
}
