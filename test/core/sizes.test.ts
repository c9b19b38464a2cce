// Symbolic sizes against the same arithmetic on plain numbers.

import fc from "fast-check";
import { expect, test } from "vitest";
import * as size from "../../src/core/size.ts";
import { SizeBinding, SizeSpace } from "../../src/core/size-expressions.ts";

type Size = size.Size;

const positive = (x: Size): Size => size.greatest(x, 1);
const operations: ((a: Size, b: Size) => Size)[] = [
  size.plus,
  size.minus,
  size.times,
  size.least,
  size.greatest,
  (a, b) => size.floorDiv(a, positive(b)),
  (a, b) => size.ceilDiv(a, positive(b)),
  (a, b) => size.floorMod(a, positive(b)),
];

const symbols = fc.array(fc.integer({ min: 2, max: 40 }), { minLength: 2, maxLength: 2 });
/** Each step combines two of the symbols, some constants and the earlier results. */
const steps = fc.array(fc.tuple(fc.nat(operations.length - 1), fc.nat(99), fc.nat(99)), { minLength: 1, maxLength: 9 });

function compute(given: readonly Size[], chosen: readonly number[][]): Size[] {
  const values: Size[] = [2, 3, 4, -1, 6, ...given];
  for (const [operation, a, b] of chosen)
    values.push(operations[operation](values.at(-1 - (a % 3))!, values[b % values.length]));
  return values;
}

function withSymbols<T>(example: number[], body: (symbols: Size[], binding: SizeBinding) => T): T {
  const binding = new SizeBinding(new SizeSpace(), example);
  return binding.run(() =>
    body(
      example.map((_, i) => binding.space.symbol(i)),
      binding,
    ),
  );
}

const isSmall = (values: Size[]): boolean => values.every((value) => Math.abs(value as number) < 1e7);

test("an expression has the value of the plain arithmetic at any size, and stays within its bounds", () => {
  const property = fc.property(steps, symbols, (chosen, values) => {
    const expected = compute(values, chosen);
    fc.pre(isSmall(expected));
    withSymbols([5, 7], (given, { space, guards }) => {
      const binding = new SizeBinding(space, values);
      for (const [i, expression] of compute(given, chosen).entries()) {
        expect(binding.evaluate(expression) + 0).toBe((expected[i] as number) + 0);
        if (!size.isSymbolic(expression)) continue;
        expect(expected[i]).toBeGreaterThanOrEqual(expression.bounds[0]);
        expect(expected[i]).toBeLessThanOrEqual(expression.bounds[1]);
      }
      expect(guards).toEqual([]);
    });
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});

test("wherever the guards hold, each comparison has the answer that it had for the example", () => {
  const ask = (values: Size[]) => {
    const [a, b] = values.slice(-2);
    return [size.equals(a, b), size.atMost(a, 6), size.lessThan(3, b), size.equals(b, 2)];
  };
  let admitted = 0;
  const property = fc.property(steps, symbols, symbols, (chosen, example, other) => {
    fc.pre(isSmall(compute(example, chosen)) && isSmall(compute(other, chosen)));
    withSymbols(example, (given, binding) => {
      const answers = ask(compute(given, chosen));
      expect(answers).toEqual(ask(compute(example, chosen)));
      const holds = new SizeBinding(binding.space, other).satisfies(binding.mergedGuards());
      if (holds) expect(ask(compute(other, chosen))).toEqual(answers);
      admitted += Number(holds);
    });
  });
  fc.assert(property, { seed: 1, numRuns: 3000 });
  expect(admitted).toBeGreaterThan(1000);
});

test("what is equal by algebra is one object, and the padding of a window is known without a guard", () => {
  withSymbols([9, 12], ([h, w], { guards }) => {
    const { plus, minus, times, floorDiv, ceilDiv } = size;
    expect(times(plus(h, 2), plus(w, 1))).toBe(plus(plus(times(w, h), times(2, w)), plus(h, 2)));
    expect(floorDiv(plus(h, 2), 2)).toBe(plus(floorDiv(h, 2), 1));
    expect(size.exactQuotient(times(times(plus(h, 2), w), 64), times(w, 16))).toBe(plus(times(4, h), 8));
    expect(size.exactQuotient(h, 3)).toBeUndefined();
    expect(size.greatest(times(2, floorDiv(h, 2)), h)).toBe(h);
    expect(floorDiv(minus(times(2, ceilDiv(h, 2)), h), 2)).toBe(0);
    expect(guards).toEqual([]);
  });
});

test("a pinned size admits only its value, and JavaScript's arithmetic on a symbol is refused", () => {
  withSymbols([9], ([n], binding) => {
    expect(() => (n as number) * 2).toThrow(/plain number/);
    expect(binding.withoutPins(() => size.pin(n))).toBeUndefined();
    expect(binding.guards).toEqual([]);
    expect(size.pin(size.times(n, 2))).toBe(18);
    const admits = (value: number) => new SizeBinding(binding.space, [value]).satisfies(binding.guards);
    expect([8, 9, 10].map(admits)).toEqual([false, true, false]);
  });
});
