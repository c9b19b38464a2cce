import { expect } from "vitest";
import { matmul } from "../../src/compiler/builders.ts";
import { interpret } from "../../src/compiler/interpreter/interpret.ts";
import * as tf from "../../src/index.ts";
import { expectClose } from "../support/expect.ts";
import { testEveryBackend } from "../support/modes.ts";
import { seededTensor } from "../support/random.ts";
import { compile, toProgram } from "./harness.ts";

function layer(rows: number, columns: number) {
  const shapes = [[rows, 70], [70, columns], [columns]];
  const program = toProgram(
    (x, w, variance) => matmul(x, w).div(variance.abs().add(1).sqrt()),
    shapes.map((shape) => seededTensor(shape, 0)),
  );
  const compiled = compile({ ...program, invariantInputs: program.inputs.slice(1) });
  /** Checks the result, and gives the number of kernels that ran. */
  return (...tensors: tf.Tensor[]) => {
    const inputs = tensors.map((tensor) => tensor.host());
    tf.profiler.start();
    const [actual] = compiled(inputs);
    const { kernels } = tf.profiler.stop();
    expectClose(actual, interpret(program)(inputs)[0], { atol: 1e-5 });
    return kernels.reduce((sum, { calls }) => sum + calls, 0);
  };
}

testEveryBackend("weights are packed once, for all shapes, and again when they change", () => {
  const [w, variance] = [seededTensor([70, 45], 1), seededTensor([45], 2)];
  const [short, long] = [layer(12, 45), layer(36, 45)];
  expect(short(seededTensor([12, 70], 3), w, variance)).toBeGreaterThan(1);
  expect(short(seededTensor([12, 70], 4), w, variance)).toBe(1);
  expect(long(seededTensor([36, 70], 5), w, variance)).toBe(1);
  expect(short(seededTensor([12, 70], 4), seededTensor([70, 45], 6), variance)).toBeGreaterThan(1);
  expect(long(seededTensor([36, 70], 5), w, seededTensor([45], 7))).toBeGreaterThan(1);
});

testEveryBackend("a product of few rows with packed weights is right at any width", () => {
  for (const rows of [1, 2, 3]) {
    for (const columns of [5, 64, 300, 1001])
      layer(rows, columns)(seededTensor([rows, 70], 1), seededTensor([70, columns], 2), seededTensor([columns], 3));
  }
});
