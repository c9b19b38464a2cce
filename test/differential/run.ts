// A long run of the differential test, which goes on after a failure:
//
//   npx tsx test/differential/run.ts --programs 50000 --seed 1 --backend x86 --backend wasm
//
// With --sizes, each program is compiled once and run at many sizes.

import { parseArgs } from "node:util";
import fc from "fast-check";
import { nativeBackend } from "../../src/backends/selection.ts";
import type * as tf from "../../src/index.ts";
import { compare, compareOverSizes } from "./compare.ts";
import { programs } from "./programs.ts";
import { sizedPrograms } from "./sized-programs.ts";

const BATCH = 100;
const SHRINKING_MS = 60_000;

const { values } = parseArgs({
  options: {
    programs: { type: "string", default: "1000" },
    seed: { type: "string", default: "1" },
    sizes: { type: "boolean", default: false },
    backend: { type: "string", multiple: true, default: [nativeBackend, "wasm"] },
  },
});

const backends = values.backend as tf.BackendName[];
const property: fc.IProperty<any> = values.sizes
  ? fc.property(sizedPrograms, (instances) => compareOverSizes(instances, backends))
  : fc.property(programs, (program) => compare(program, backends));
let [passed, failed] = [0, 0];
for (let seed = Number(values.seed); passed + failed < Number(values.programs); seed++) {
  const run = fc.check(property, { seed, numRuns: BATCH, interruptAfterTimeLimit: SHRINKING_MS });
  passed += run.numRuns - Number(run.failed);
  failed += Number(run.failed);
  if (run.failed) console.log(`Seed ${seed}: ${run.errorInstance}\n${fc.stringify(run.counterexample?.[0])}\n`);
  if (seed % 10 === 0) console.log(`${passed + failed} programs, up to seed ${seed}`);
  // Finalizers, which free machine code, run only when the event loop turns.
  await new Promise(setImmediate);
}
console.log(`${passed} passed, ${failed} failed`);
process.exitCode = failed > 0 ? 1 : 0;
