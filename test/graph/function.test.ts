import { describe, expect, test, vi } from "vitest";
import * as tf from "../../src/index.ts";
import { expectStatus } from "../support/expect.ts";

type Floats = tf.Tensor<"float32">;
const anyVector = new tf.TensorSpec([null], "float32");

describe("an input signature", () => {
  test("gives one trace for all sizes, and converts plain values", () => {
    const f = tf.function((x, { by }) => tf.multiply(x, tf.cast(by, "float32")), {
      inputSignature: [anyVector, { by: new tf.TensorSpec([], "int32") }],
    });
    expect(f([1, 2], { by: 3 }).arraySync()).toEqual([3, 6]);
    expect(f(new tf.Variable([1, 2, 3]), { by: 2 }).arraySync()).toEqual([2, 4, 6]);
    expect(f.getConcreteFunction()([5], { by: 2 }).arraySync()).toEqual([10]);
    expect(f.traceCount).toBe(1);
    expectStatus(() => f([[1]], { by: 1 }), "INVALID_ARGUMENT", /arguments\[0\]/);
    expectStatus(() => f.getConcreteFunction(new tf.TensorSpec([1, 1]), { by: 1 }), "INVALID_ARGUMENT");
  });

  test("holds only specs", () => {
    expectStatus(() => tf.function(() => 0, { inputSignature: [3 as never] }), "INVALID_ARGUMENT", /TensorSpec/);
  });
});

describe("a concrete function", () => {
  const weight = new tf.Variable(2);
  const calls = new tf.Variable(0, { trainable: false });
  const f = tf.function((x: Floats, power: number) => {
    calls.assignAdd(1);
    return { y: tf.pow(tf.multiply(x, weight), power), power };
  });
  const concrete = f.getConcreteFunction(anyVector, 2);

  test("describes itself", () => {
    expect(concrete.structuredInputSignature).toEqual([anyVector, 2]);
    expect(concrete.structuredOutputs).toEqual({ y: anyVector, power: 2 });
    expect(concrete.variables).toEqual([calls, weight]);
    expect(concrete.trainableVariables).toEqual([weight]);
    expect(f.getConcreteFunction(anyVector, 2)).toBe(concrete);
  });

  test("runs on whatever fits, and on nothing else", () => {
    expect(concrete(tf.tensor([1, 2, 3]), 2).y.arraySync()).toEqual([4, 16, 36]);
    expectStatus(() => concrete(tf.tensor([1]), 3), "INVALID_ARGUMENT", /traced with/);
    expectStatus(() => concrete(tf.tensor(1), 2), "INVALID_ARGUMENT", /arguments\[0\]/);
    expectStatus(() => f(anyVector as never, 2), "INVALID_ARGUMENT", /no value/);
  });

  test("takes composites", () => {
    const sparse = (value: number) => tf.sparse.fromDense(tf.tensor([0, value]));
    const dense = tf.function((x: tf.SparseTensor<"float32">) => tf.sparse.toDense(x));
    expect(dense.getConcreteFunction(sparse(1))(sparse(7)).arraySync()).toEqual([0, 7]);
  });
});

test("`this` reaches the callback, and each object has its own trace and variables", () => {
  class Counter {
    count: tf.Variable<"float32"> | undefined;
    declare next: () => Floats;
  }
  const next = tf.function(function (this: Counter) {
    this.count ??= new tf.Variable(0);
    return this.count.assignAdd(1).read();
  });
  Counter.prototype.next = next;
  const [a, b] = [new Counter(), new Counter()];
  expect([a.next().item(), a.next().item(), b.next().item()]).toEqual([1, 2, 1]);
  expect(next.getConcreteFunction.call(b).variables[0]).toBe(b.count);
});

test("a nested function may capture tensors of the enclosing trace", () => {
  const outer = tf.function((x: Floats) => {
    let captured = x;
    const inner = tf.function((y: Floats) => tf.multiply(captured, y));
    captured = inner(x);
    return inner(x);
  });
  expect(outer(tf.tensor(3)).item()).toBe(27);
});

test("frequent tracing is reported once", () => {
  const warn = vi.spyOn(console, "warn").mockImplementation(() => {});
  const f = tf.function((n: number) => tf.tensor(n));
  for (let n = 0; n < 100; n++) f(n >> 3);
  expect(warn).not.toHaveBeenCalled();
  for (let n = 100; n < 120; n++) f(n);
  expect(warn).toHaveBeenCalledOnce();
  warn.mockRestore();
});

describe("a variable created while tracing", () => {
  test("may start from ops, random ones and the arguments' shapes", () => {
    let variables: tf.Variable<"float32">[] | undefined;
    const f = tf.function((x: Floats) => {
      const three = tf.add(tf.ones(tf.shape(x)), 2);
      const create = () => {
        variables ??= [three, tf.zerosLike(x), tf.random.uniform([2])].map((initial) => new tf.Variable(initial));
        return variables[1].assignAdd(tf.multiply(variables[0], x)).read();
      };
      return tf.function(create)();
    });
    f(tf.tensor([1, 2]));
    expect(f(tf.tensor([1, 2])).arraySync()).toEqual([6, 12]);
  });

  test("may not start from an argument", () => {
    const f = tf.function((x: Floats) => new tf.Variable(tf.add(x, 1)));
    expectStatus(() => f(tf.tensor(1)), "FAILED_PRECONDITION", /depends on an argument/);
  });

  test("may not be created on every trace", () => {
    expectStatus(() => tf.function(() => new tf.Variable(1))(), "FAILED_PRECONDITION", /only once/);
  });
});

test.each<[string, (x: Floats) => unknown]>([
  ["item", (x) => x.item()],
  ["dataSync", (x) => x.dataSync()],
  ["arraySync", (x) => x.arraySync()],
])("%s of a symbolic tensor says what to do instead", (_name, use) => {
  expectStatus(() => tf.function(use)(tf.tensor(1)), "FAILED_PRECONDITION", /Return it from the function/);
});

test("a Map, a Set or a Date counts by what it holds at each call", () => {
  const [settings, flags, date] = [new Map<string, any>(), new Set<string>(), new Date(0)];
  const f = tf.function((settings: Map<string, any>, flags: Set<string>, date: Date) => {
    const y = tf.add(tf.multiply(settings.get("x"), settings.get("gain")), flags.size + date.getTime());
    return new Map([["y", y]]);
  });
  const call = () => f(settings, flags, date).get("y")!.item();
  settings.set("x", tf.tensor(2)).set("gain", 10);
  expect(call()).toBe(20);
  const concrete = f.getConcreteFunction(settings, flags, date);
  settings.set("x", tf.tensor(3));
  expect([call(), concrete(settings, flags, date).get("y")!.item(), f.traceCount]).toEqual([30, 30, 1]);
  settings.set("gain", 100);
  expect(call()).toBe(300);
  flags.add("one");
  expect(call()).toBe(301);
  date.setTime(5);
  expect(call()).toBe(306);
  expect(() => concrete(settings.set("gain", 10), flags, date)).toThrow(/traced with/);
});
