import { afterEach, expect, test, vi } from "vitest";
import * as tf from "../../src/index.ts";
import { expectStatus } from "../support/expect.ts";
import { testEveryMode } from "../support/modes.ts";

const { debugging } = tf;

afterEach(() => vi.restoreAllMocks());

// biome-ignore format: one row for each case
const checks: [string, (x: tf.Tensor<"float32">) => unknown, passing: tf.Values<number>, failing: tf.Values<number>][] = [
  ["assert", (x) => debugging.assert(tf.less(x, 1), [x]), 0, 1],
  ["checkNumerics", (x) => void debugging.checkNumerics(x, "loss"), [1, 2], [1, Number.NaN]],
  ["assertEqual", (x) => debugging.assertEqual(x, 1), [1, 1], [1, 2]],
  ["assertNoneEqual", (x) => debugging.assertNoneEqual(1, x), [0, 2], [1, 2]],
  ["assertLess", (x) => debugging.assertLess(x, 1), 0, 1],
  ["assertLessEqual", (x) => debugging.assertLessEqual(x, 1), 1, 2],
  ["assertGreater", (x) => debugging.assertGreater(x, 1), 2, 1],
  ["assertGreaterEqual", (x) => debugging.assertGreaterEqual(x, 1), 1, 0],
  ["assertPositive", debugging.assertPositive, 1, 0],
  ["assertNegative", debugging.assertNegative, -1, 0],
  ["assertNonNegative", debugging.assertNonNegative, 0, -1],
  ["assertNonPositive", debugging.assertNonPositive, 0, 1],
  ["assertNear", (x) => debugging.assertNear(x, 1), 1.000001, 1.0001],
  ["assertRank", (x) => debugging.assertRank(x, 1), [1], [[1]]],
];

for (const [name, check, passing, failing] of checks) {
  testEveryMode(`${name} fails though nothing uses its result`, (run) => {
    run(check, tf.tensor(passing, { dtype: "float32" }));
    expectStatus(() => run(check, tf.tensor(failing, { dtype: "float32" })), "INVALID_ARGUMENT");
  });
}

test("a failed assertion shows its message and the first values", () => {
  const fail = () => debugging.assertEqual([0.1, 2, 3], 2, { message: "sizes", summarize: 2 });
  expectStatus(fail, "INVALID_ARGUMENT", /\[sizes: x == y does not hold\] \[0\.1 2\.\.\.\] \[2\]/);
});

test("checkNumerics also checks the gradient", () => {
  const [x, tape] = [tf.variable(0), new tf.GradientTape()];
  const y = tape.record(() => tf.sqrt(debugging.checkNumerics(x, "root")));
  expectStatus(() => tape.gradient(y, x), "INVALID_ARGUMENT", /root.*gradient.*Infinity/);
});

test("print runs on every call of a function, in order with assignments", () => {
  const stderr = vi.spyOn(console, "error").mockImplementation(() => {});
  const count = tf.variable([0], { dtype: "int32" });
  const step = tf.function(() => tf.print("100%s", count.assignAdd([1])));
  step();
  step();
  expect(stderr.mock.calls).toEqual([["100%s [1]"], ["100%s [2]"]]);
});

test("print takes a stream, a separator and a summary length", () => {
  const stdout = vi.spyOn(console, "log").mockImplementation(() => {});
  tf.print(true, tf.tensor([1, 2, 3]), { outputStream: "stdout", sep: ", ", summarize: 1 });
  expect(stdout.mock.calls).toEqual([["true, [1 ... 3]"]]);
});

test("PrintV2 refuses streams that it cannot write to", () => {
  expectStatus(() => tf.execute("PrintV2", ["a"], { output_stream: "printer" }), "INVALID_ARGUMENT", /printer/);
  expectStatus(
    () => tf.execute("PrintV2", ["a"], { output_stream: "file://log.txt" }),
    "UNIMPLEMENTED",
    /output_stream/,
  );
});

test("print leaves the line open when its end has no line break", () => {
  const write = vi.spyOn(process.stdout, "write").mockImplementation(() => true);
  tf.function(() => {
    for (const end of ["", ";"]) tf.print("a", { end, outputStream: "stdout" });
  })();
  const written = write.mock.calls.map(([text]) => text);
  write.mockRestore();
  expect(written).toEqual(["a", "a;"]);
});

test("enableCheckNumerics names the op that first gives a NaN or an infinity", () => {
  const f = (x: tf.Tensor<"float32">) => tf.tanh(tf.log(tf.concat([x, [1]], 0)));
  tf.debugging.enableCheckNumerics();
  try {
    for (const run of [f, tf.function(f)]) {
      expect(run(tf.tensor([1])).arraySync()).toEqual([0, 0]);
      expectStatus(() => run(tf.tensor([0])), "INVALID_ARGUMENT", /output 0 of Log: the tensor has -Infinity/);
    }
    expectStatus(() => tf.grad((x) => tf.sqrt(x))(0), "INVALID_ARGUMENT", /SqrtGrad/);
  } finally {
    tf.debugging.disableCheckNumerics();
  }
  expect(f(tf.tensor([0])).arraySync()).toEqual([-1, 0]);
});
