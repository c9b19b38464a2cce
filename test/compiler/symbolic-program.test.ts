// A GPU is given a symbolic program with the sizes filled in. Lowering with plain numbers gives the expected values.

import { expect, test } from "vitest";
import { convolve, convolveInputGradient } from "../../src/compiler/convolution.ts";
import { interpret } from "../../src/compiler/interpreter/interpret.ts";
import { averagePool } from "../../src/compiler/pooling.ts";
import { SymbolicProgram } from "../../src/compiler/symbolic-program.ts";
import { input } from "../../src/compiler/value.ts";
import type { Size } from "../../src/core/size.ts";
import { SizeBinding, SizeSpace } from "../../src/core/size-expressions.ts";
import { windowAxes } from "../../src/ops/nn/geometry.ts";
import { expectClose } from "../support/expect.ts";
import { seededTensor } from "../support/random.ts";

const FILTER = [3, 3, 2, 4];

function lower(height: Size, width: Size) {
  const [x, filter] = [input("float32", [1, height, width, 2]), input("float32", FILTER)];
  const axes = windowAxes([height, width], [3, 3], { strides: [1, 2, 2, 1], padding: "SAME" });
  const y = convolve(x, filter, axes);
  const outputs = [y.div(height), convolveInputGradient(x.dims, filter, y, axes), averagePool(x, axes)];
  return { inputs: [x, filter], outputs };
}

test("a symbolic program with its sizes filled in is the concrete one, whether or not its padding is empty", () => {
  const space = new SizeSpace();
  const example = new SizeBinding(space, [8, 9]);
  const symbolic = new SymbolicProgram(
    example.run(() => lower(space.symbol(0), space.symbol(1))),
    true,
  );
  for (const sizes of [
    [8, 9],
    [5, 4],
    [6, 6],
    [7, 11],
  ]) {
    const binding = new SizeBinding(space, sizes);
    expect(binding.satisfies(example.guards)).toBe(true);
    const inputs = [[1, ...sizes, 2], FILTER].map((shape, i) => seededTensor(shape, i).host());
    const actual = interpret(symbolic.at(binding).program())(inputs);
    for (const [i, expected] of interpret(lower(sizes[0], sizes[1]))(inputs).entries())
      expectClose(actual[i], expected);
  }
});
