// TensorFlow's own calls, branches and loops, with the answers that functions.py recorded for them.

import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { describe, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectClose, expectRejection, expectStatus } from "../support/expect.ts";

const fixture = (name: string) => readFileSync(new URL(`../fixtures/control-flow/${name}`, import.meta.url));
const expected: Record<string, number[][]> = JSON.parse(fixture("functions.json").toString());
const importFixture = () => tf.importGraphDef(gunzipSync(fixture("functions.pb.gz")));

const x = tf.reshape(tf.sin(tf.range(0, 12, 1, { dtype: "float32" })), [3, 2, 2]);
const kernel = tf.reshape(tf.cos(tf.range(0, 32, 1, { dtype: "float32" })), [4, 8]);

describe.each(Object.keys(expected))("the imported function %s", (name) => {
  function expectRecorded(results: readonly tf.Tensor[]): void {
    for (const [i, values] of expected[name].entries()) expectClose(results[i], values, { rtol: 1e-4, atol: 1e-6 });
  }

  function withSlopes() {
    const graph = importFixture();
    const inputs = [graph.getTensor("x"), graph.getTensor("kernel")];
    const fn = tf.graphToFunction(graph, { name: "cut", inputs, outputs: [graph.getTensor(name)] });
    return (...sources: tf.Tensor[]) => {
      const tape = new tf.GradientTape();
      tape.watch(sources);
      const [y] = tape.record(() => fn.call(...sources));
      const slopes = tape.gradient(y, sources, { outputGradients: tf.add(y, y) });
      return [y, ...slopes.map((slope) => tf.convertToTensor(slope as tf.Tensor))];
    };
  }

  test("under an eager tape", () => expectRecorded(withSlopes()(x, kernel)));

  test("under a traced tape", () => expectRecorded(tf.function(withSlopes())(x, kernel)));

  test("with symbolic gradients", () => {
    const graph = importFixture();
    const y = graph.getTensor(name);
    const loss = tf.withGraph(graph, () => tf.square(y));

    const slopes = tf.gradients(loss, [graph.getTensor("x"), graph.getTensor("kernel")]) as tf.SymbolicTensor[];

    expectRecorded(new tf.Session(graph).runSync([y, ...slopes], { feeds: { x, kernel } }));
  });
});

function loopIn(graph: tf.Graph, step: (h: tf.Tensor<"float32">) => tf.Tensor<"float32">) {
  return tf.withGraph(graph, () => {
    const start = tf.raw.Placeholder({ dtype: "float32", shape: [] });
    return {
      start,
      end: tf.whileLoop(
        (h) => tf.greater(h, 0),
        (h) => [step(h)],
        [start],
      )[0],
    };
  });
}

test("symbolic gradients refuse a loop that could not run again alike", () => {
  const { start, end } = loopIn(new tf.Graph(), (h) => tf.subtract(h, tf.random.uniform([])));

  expectStatus(() => tf.gradients(end, [start]), "UNIMPLEMENTED", /RandomUniform.*GradientTape/);
});

test("an endless loop stops at a timeout, even if its body does nothing", async () => {
  const graph = new tf.Graph();
  const { start, end } = loopIn(graph, (h) => h);

  const run = new tf.Session(graph).run(end, { feeds: [[start, 1]], signal: AbortSignal.timeout(20) });

  await expectRejection(run, "DEADLINE_EXCEEDED");
});
