// Takes every op that has a lowering through large, odd sizes as vector code, on each back end and on threads.
// The reference is the same lowering in the interpreter, which recorded.test.ts holds to TensorFlow's answers.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import fc from "fast-check";
import { afterAll, afterEach, beforeAll, describe, expect, test } from "vitest";
import { WORTH_SHARING } from "../../src/backends/commands/encode.ts";
import { interpret } from "../../src/compiler/interpreter/interpret.ts";
import type { Program } from "../../src/compiler/primitives.ts";
import { canVectorize } from "../../src/compiler/vectorizable.ts";
import { registeredOps } from "../../src/core/dispatch.ts";
import { isInexact, type TypedArray } from "../../src/core/dtypes.ts";
import * as tf from "../../src/index.ts";
import type { DefinedOp } from "../../src/ops/define.ts";
import { compile } from "../compiler/harness.ts";
import { expectClose, type Tolerance } from "../support/expect.ts";
import { backends } from "../support/modes.ts";
import { root } from "../support/process.ts";
import { arrays } from "./large-cases/arrays.ts";
import { type Call, type Cases, Draw } from "./large-cases/draw.ts";
import { elementwiseCases } from "./large-cases/elementwise.ts";
import { images } from "./large-cases/images.ts";
import { lowerCall } from "./large-cases/lowering.ts";
import { decompositions } from "./large-cases/matrices.ts";
import { networks } from "./large-cases/networks.ts";
import { numeric } from "./large-cases/numeric.ts";

const SEED = 2019;

/** These exponentiate large logarithms or subtract sums, which magnifies the rounding errors of float64. */
const SERIES =
  "BesselI0 BesselI0e BesselI1 BesselI1e Betainc Dawsn Expint Igamma IgammaGradA Igammac Polygamma Spence Zeta".split(
    " ",
  );

/** No input of a sensible size gives these enough work to share. */
const SMALL_RESULTS = ["DiagPart", "StatelessRandomGetKeyCounter"];

// Other tests add ops of their own to the registry. The generated list has only TensorFlow's.
const documented = readFileSync(join(root, "docs/ops.md"), "utf8");
const lowered = (registeredOps() as DefinedOp[]).filter(
  ({ name, definition }) => definition.lower && documented.includes(`\n| ${name} |`),
);

const listed = { arrays, numeric, networks, images, decompositions };
const isListed = (name: string): boolean => Object.values(listed).some((cases) => name in cases);
const elementwise: Cases = Object.fromEntries(
  lowered
    .filter(({ name }) => !isListed(name))
    .map((op) => [op.name, elementwiseCases(op)] as const)
    .filter(([, cases]) => cases.length > 0),
);
const families = { elementwise, ...listed };
const allCases: Cases = Object.assign({}, ...Object.values(families));

/** One draw of each of an op's cases. They depend on nothing but the seed and the op. */
function drawCalls(name: string): Call[] {
  const cases = [allCases[name]].flat();
  const generators = fc.sample(fc.gen(), { seed: SEED + fc.hash(name), numRuns: cases.length, unbiased: true });
  return cases.map((make, i) => make(new Draw(generators[i])));
}

const bytesOf = (tensor: tf.Tensor): Uint8Array => {
  const { buffer, byteOffset, byteLength } = tensor.host().storage as TypedArray;
  return new Uint8Array(buffer, byteOffset, byteLength);
};

/** Whether the current back end shares a kernel among threads. A program that only reshapes has none, and passes. */
function usesThreads(program: Program): boolean {
  const { steps } = compile(program).schedule;
  return steps.length === 0 || steps.some(({ units, work }) => units > 1 && work >= WORTH_SHARING);
}

function toleranceFor(name: string, expected: tf.Tensor, mayCancel: boolean): Tolerance {
  if (!isInexact(expected.dtype)) return { rtol: 0, atol: 0 };
  if (SERIES.includes(name) && expected.dtype === "float64") return { rtol: 1e-13, atol: 1e-14 };
  if (!mayCancel && expected.dtype === "float64") return { rtol: 4e-15, atol: 1e-300 };
  if (!mayCancel) return { rtol: 2e-6, atol: 1e-30 };
  // The error of a sum follows the size of its terms, for which the largest result stands.
  const largest = (expected.dataSync() as Float32Array).reduce((most, x) => Math.max(most, Math.abs(x)), 0);
  return { rtol: 1e-5, atol: 2e-6 * Math.max(1, largest) };
}

for (const [family, table] of Object.entries(families)) {
  const names = Object.keys(table);

  describe(family, () => {
    // Changing the number of threads restarts the workers, so a family's runs on one thread all come first.
    const drawn = new Map<string, { call: Call; onOneThread: tf.Tensor[][] }[]>();
    beforeAll(() => {
      tf.config.threads = 1;
      for (const name of names) {
        const runs = drawCalls(name).map((call) => ({
          call,
          onOneThread: backends.map((backend) => {
            tf.config.backend = backend;
            return tf.execute(name, ...call);
          }),
        }));
        drawn.set(name, runs);
      }
    }, 120_000);
    // Vitest gives up on a worker that keeps its event loop from running for a minute.
    afterEach(() => setImmediate());
    afterAll(() => drawn.clear());

    test.each(names)(
      "%s as vector code matches the interpreter, with the same bits on 1 and 3 threads",
      async (name) => {
        tf.config.threads = 3;
        let wasShared = false;
        for (const { call, onOneThread } of drawn.get(name)!) {
          const { program, tensors } = lowerCall(name, call);
          expect(canVectorize(program.outputs), "it is vectorised").toBe(true);
          const expected = interpret(program)(tensors);

          for (const [b, backend] of backends.entries()) {
            tf.config.backend = backend;
            await tf.ready();
            const actual = tf.execute(name, ...call);
            wasShared ||= usesThreads(program);

            const shapes = tensors.map(({ dtype, shape }) => `${dtype}[${shape}]`);
            const where = `on ${backend}, given ${shapes.join(", ")} and ${JSON.stringify(call[1] ?? {})}`;
            for (const [i, reference] of expected.entries()) {
              const tolerance = toleranceFor(name, reference, table !== elementwise);
              expect(() => expectClose(actual[i], reference, tolerance), `output ${i} ${where}`).not.toThrow();
              expect(
                Buffer.compare(bytesOf(actual[i]), bytesOf(onOneThread[b][i])),
                `the bits of output ${i} ${where}`,
              ).toBe(0);
            }
          }
        }
        expect(wasShared || SMALL_RESULTS.includes(name), "a case is large enough for threads").toBe(true);
      },
    );
  });
}

test("every op with a lowering has a case, and every case has such an op", () => {
  const covered = Object.keys(allCases);

  expect(covered.sort()).toEqual(lowered.map(({ name }) => name).sort());
  expect(covered).toEqual(expect.arrayContaining(["AddV2", ...SERIES]));
});
