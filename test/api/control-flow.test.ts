import { describe, expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectStatus } from "../support/expect.ts";
import { testEveryMode } from "../support/modes.ts";

const int = (value: number) => tf.tensor(value, { dtype: "int32" });
const traced = <R>(body: () => R): R => tf.function(body)();

describe("cond", () => {
  testEveryMode("gives the chosen branch's structure", (run) => {
    const pick = (p: tf.Tensor<"bool">, x: tf.Tensor<"float32">) =>
      tf.cond(
        p,
        () => ({ value: tf.add(x, 1), more: [7], none: null }),
        () => ({ more: [8], value: tf.concat([x, x], 0), none: null }),
      );

    const [yes, no] = [true, false].map((p) => run(pick, tf.tensor(p), tf.tensor([1, 2])));

    expect([yes.value.arraySync(), yes.more[0].item(), yes.none]).toEqual([[2, 3], 7, null]);
    expect([no.value.arraySync(), no.more[0].item()]).toEqual([[1, 2, 1, 2], 8]);
  });

  testEveryMode("runs only the chosen branch's writes, in program order, though nothing uses them", (run) => {
    const v = new tf.Variable(1);
    const step = (p: tf.Tensor<"bool">) => {
      const before = v.read();
      tf.cond(
        p,
        () => void v.assignAdd(10),
        () => void v.assign(tf.multiply(v, 2)),
      );
      const after = v.read();
      v.assignAdd(100);
      return [before, after];
    };

    expect(run(step, tf.tensor(true)).map((t) => t.item())).toEqual([1, 11]);
    expect(run(step, tf.tensor(false)).map((t) => t.item())).toEqual([111, 222]);
    expect(v.item()).toBe(322);
  });

  test("knows what both branches say of a shape", () => {
    tf.function((p: tf.Tensor<"bool">) => {
      const result = tf.cond(
        p,
        () => tf.zeros([2, 3]),
        () => tf.zeros([4, 3]),
      );
      expect(result.staticShape).toEqual([-1, 3]);
    })(tf.tensor(true));
  });

  test("says how the branches differ", () => {
    const between = (a: tf.FlowValue, b: tf.FlowValue) => () =>
      traced(() =>
        tf.cond(
          true,
          () => a,
          () => b,
        ),
      );

    expectStatus(between(1, int(1)), "INVALID_ARGUMENT", /trueFn returns float32, but falseFn returns int32/);
    expectStatus(between([1, 2], { a: 1 }), "INVALID_ARGUMENT", /\[float32, float32\].*\{ a: float32 \}/);
    expectStatus(between(1, undefined), "INVALID_ARGUMENT", /falseFn returns nothing/);
  });

  testEveryMode("refuses a bad predicate or branch", (run) => {
    const one = () => 1;
    expectStatus(() => run(() => tf.cond([true, false], one, one)), "INVALID_ARGUMENT", /one element/);
    expectStatus(() => run(() => tf.cond(true, one, 2 as never)), "INVALID_ARGUMENT", /falseFn must be a function/);
    expectStatus(() => run(() => tf.cond(true, (async () => 1) as never, one)), "INVALID_ARGUMENT", /synchronous/);
  });
});

describe("switchCase", () => {
  testEveryMode("takes the default, or else the last branch, for an index out of range", (run) => {
    const both = (i: tf.Tensor<"int32">) => [
      tf.switchCase(i, [() => 10, () => 11]),
      tf.switchCase(i, { 0: () => 10, 1: () => 11 }, { default: () => 99 }),
    ];

    const results = [-1, 0, 1, 2].map((i) => run(both, int(i)).map((t) => t.item()));

    expect(results.flat()).toEqual([11, 99, 10, 10, 11, 11, 11, 99]);
  });

  test("refuses gaps among the indices", () => {
    expectStatus(() => tf.switchCase(0, { 0: () => 1, 2: () => 2 }), "INVALID_ARGUMENT", /without gaps/);
  });
});

describe("whileLoop", () => {
  testEveryMode("carries nested variables for as many iterations as the data asks", (run) => {
    const fibonacci = (n: tf.Tensor<"int32">) =>
      tf.whileLoop(
        (i) => tf.less(i, n),
        (i, { a, b }) => [tf.add(i, 1), { a: b, b: tf.add(a, b) }],
        [int(0), { a: 0, b: 1 }],
      )[1].a;

    expect([0, 1, 10].map((n) => run(fibonacci, int(n)).item())).toEqual([0, 1, 55]);
  });

  test("traces its body once", () => {
    let traces = 0;
    const body = (i: tf.Tensor<"int32">) => {
      traces++;
      return [tf.add(i, 1)] as const;
    };

    const [count] = traced(() => tf.whileLoop((i) => tf.less(i, 1000), body, [int(0)]));

    expect([count.item(), traces]).toEqual([1000, 1]);
  });

  testEveryMode("stops at maximumIterations", (run) => {
    const doubled = (most: tf.Tensor<"int32">) =>
      tf.whileLoop(
        () => true,
        (x) => [tf.multiply(x, 2)],
        [1],
        { maximumIterations: most },
      )[0];

    expect([0, 5].map((most) => run(doubled, int(most)).item())).toEqual([1, 32]);
  });

  testEveryMode("sees its own writes, and runs though nothing uses its result", (run) => {
    const v = new tf.Variable(1);

    const after = run(() => {
      tf.whileLoop(() => tf.less(v, 50), () => {
        v.assign(tf.multiply(v, 3));
        return [];
      }, []);
      return v.read();
    });

    expect(after.item()).toBe(81);
  });

  testEveryMode("carries a sparse tensor whose entries grow in number", (run) => {
    const [, grown] = run(() =>
      tf.whileLoop(
        (i) => tf.less(i, 3),
        (i, sofar) => [tf.add(i, 1), tf.sparse.fromDense(tf.cumsum(tf.sparse.toDense(sofar)))],
        [0, tf.sparse.fromDense(tf.tensor([1, 0, 0]))],
      ),
    );

    expect(grown.values.arraySync()).toEqual([1, 3, 6]);
  });

  const grow = (shapeInvariants?: [tf.ShapeLike]) => () =>
    tf.whileLoop(
      (x) => tf.less(tf.size(x), 8),
      (x) => [tf.concat([x, x], 0)],
      [tf.ones([1, 2])],
      { shapeInvariants },
    )[0];

  testEveryMode("lets a shape change within its invariant", (run) => {
    expect(run(grow([[null, 2]])).shape).toEqual([4, 2]);
    expect(run(grow([null])).shape).toEqual([4, 2]);
  });

  test("refuses a shape that breaks its invariant", () => {
    expectStatus(() => traced(grow()), "INVALID_ARGUMENT", /loopVars\[0\].*\[1, 2\].*\[2, 2\].*shapeInvariants/);
    expectStatus(() => traced(grow([[3, 2]])), "INVALID_ARGUMENT", /does not cover/);
  });

  testEveryMode("refuses a body that changes the structure or a dtype", (run) => {
    const returning = (next: unknown) => () =>
      run(() =>
        tf.whileLoop(
          () => true,
          () => next as never,
          [1],
        ),
      );

    expectStatus(returning(tf.tensor(1)), "INVALID_ARGUMENT", /are \[float32\], but the body returns float32/);
    expectStatus(returning([int(1)]), "INVALID_ARGUMENT", /body returns \[int32\]/);
  });
});

describe("mapFn and scan", () => {
  const matrix = tf.tensor([
    [1, 2],
    [3, 4],
    [5, 6],
  ]);

  testEveryMode("mapFn takes and gives nests of any dtypes", (run) => {
    const { total, isLarge } = run(
      (rows, weights) =>
        tf.mapFn(
          ([row, w]) => ({ total: tf.multiply(tf.reduceSum(row), w), isLarge: tf.greater(row, 3) }),
          [rows, weights],
        ),
      matrix,
      tf.tensor([1, 10, 100]),
    );

    expect(total.arraySync()).toEqual([3, 70, 1100]);
    expect(isLarge.dataSync()).toEqual(Uint8Array.of(0, 0, 0, 1, 1, 1));
  });

  testEveryMode("mapFn over no rows keeps the shape of a row's result", (run) => {
    expect(run((x) => tf.mapFn((row) => tf.concat([row, row], 0), x), tf.zeros([0, 2])).shape).toEqual([0, 4]);
  });

  test("both work with an unknown rank", () => {
    const both = tf.function(
      (x: tf.Tensor<"float32">) => [tf.mapFn((row) => tf.reduceSum(row), x), tf.scan((a, row) => tf.add(a, row), x)],
      { inputSignature: [new tf.TensorSpec(null)] },
    );

    expect(both(matrix).map((t) => [...t.dataSync()])).toEqual([
      [3, 7, 11],
      [1, 2, 4, 6, 9, 12],
    ]);
  });

  testEveryMode("scan starts from either end, with or without an initializer", (run) => {
    const digits = (options: tf.ScanOptions<number>) =>
      run(
        (x) => tf.scan((a, digit) => tf.add(tf.multiply(a, 10), digit), x, options),
        tf.tensor([1, 2, 3]),
      ).arraySync();

    expect(digits({})).toEqual([1, 12, 123]);
    expect(digits({ reverse: true })).toEqual([321, 32, 3]);
    expect(digits({ initializer: 9 })).toEqual([91, 912, 9123]);
    expect(digits({ initializer: 9, reverse: true })).toEqual([9321, 932, 93]);
  });

  testEveryMode("both refuse elems that have no common first size", (run) => {
    expectStatus(() => run(() => tf.mapFn((x) => x, tf.tensor(1))), "INVALID_ARGUMENT", /no scalar/);
    expectStatus(() => run(() => tf.scan((a) => a, [matrix, tf.ones([2])])), "INVALID_ARGUMENT", /3 and 2/);
  });

  test("rows of unequal number are refused also where only running tells", () => {
    const spec = new tf.TensorSpec([null]);
    const sums = tf.function((a: tf.Tensor, b: tf.Tensor) => tf.mapFn(([x, y]) => tf.add(x, y), [a, b]), {
      inputSignature: [spec, spec],
    });

    expectStatus(() => sums(tf.ones([2]), tf.ones([3])), "INVALID_ARGUMENT");
    expectStatus(() => sums(tf.ones([3]), tf.ones([2])), "INVALID_ARGUMENT");
  });
});

describe("TensorArray", () => {
  testEveryMode("leaves older versions as they were, and reads holes as zeros", (run) => {
    const results = run(() => {
      const first = new tf.TensorArray("int32", { size: 3 }).write(0, [1, 2]);
      const second = first.write(2, [5, 6]).write(0, [3, 4]);
      return [first.stack(), second.stack(), second.gather([2, 2]), second.read(1), second.size()];
    });

    expect(results.map((t) => t.dataSync().join())).toEqual(["1,2,0,0,0,0", "3,4,0,0,5,6", "5,6,5,6", "0,0", "3"]);
  });

  testEveryMode("grows in a loop and in a branch", (run) => {
    const evens = (n: tf.Tensor<"int32">) =>
      tf
        .whileLoop(
          (i) => tf.less(i, n),
          (i, found) => [
            tf.add(i, 1),
            tf.cond(
              tf.equal(tf.bitwise.bitwiseAnd(i, 1), 1),
              () => found,
              () => found.write(found.size(), i),
            ),
          ],
          [int(0), new tf.TensorArray("int32", { dynamicSize: true, elementShape: [] })],
        )[1]
        .stack();

    expect(run(evens, int(7)).arraySync()).toEqual([0, 2, 4, 6]);
    expect(run(evens, int(0)).shape).toEqual([0]);
  });

  testEveryMode("splits, scatters and joins elements of different lengths", (run) => {
    const joined = run(() => {
      const pieces = new tf.TensorArray("string", { inferShape: false }).split(["a", "b", "c"], [2, 0, 1]);
      return pieces.scatter([1], [["x", "y", "z"]]).concat();
    });

    expect(joined.arraySync()).toEqual(["a", "b", "x", "y", "z", "c"]);
  });

  test("passes into and out of tf.function", () => {
    const append = tf.function((array: tf.TensorArray<"float32">) => array.write(array.size(), 7));

    const result = append(append(append(new tf.TensorArray("float32", { dynamicSize: true }))));

    expect(result.stack().arraySync()).toEqual([7, 7, 7]);
  });

  testEveryMode("refuses a wrong index, dtype or shape", (run) => {
    const refuses = (misuse: (array: tf.TensorArray) => unknown, message: RegExp) =>
      expectStatus(() => run(() => misuse(new tf.TensorArray("float32", { size: 2 }))), "INVALID_ARGUMENT", message);

    refuses((array) => array.write(2, 1), /outside a list of 2/);
    refuses((array) => array.write(0, int(1)), /holds float32/);
    refuses((array) => array.write(0, [1]).write(1, [1, 2]), /\[1\] and \[2\]/);
    refuses((array) => array.stack(), /element shape/);
  });
});
