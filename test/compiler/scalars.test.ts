// The scalar part of the IR: memory, control flow, calls and atomics.

import { expect } from "vitest";
import type { KernelBuilder } from "../../src/compiler/ir/builder.ts";
import type { Int } from "../../src/compiler/ir/instructions.ts";
import { indicesUpTo } from "../../src/core/shape.ts";
import { testEverySandbox } from "./functions.ts";

/** Runs `body` while `count` other values are live, which with 20 leaves it no registers. Their sum must survive. */
function amongLiveValues(k: KernelBuilder, count: number, body: () => Int): void {
  const others = indicesUpTo(count).map((i) => k.set(i + 1));
  // Use in a loop gives them the first choice of registers.
  k.repeat(1, () => {
    for (const other of others) k.advance(other, other);
  });
  const result = body();
  const sum = others.reduce((total, other) => k.add(total, other), k.set(0));
  k.if(sum, "!=", count * (count + 1), () => k.return(-999));
  k.return(result);
}

for (const live of [0, 3, 20]) {
  testEverySandbox(
    `scalar loads extend, and stores keep the low bits, among ${live} values`,
    ({ emit, memory, address }) => {
      const bytes = new Uint8Array(memory, 0, 24);
      const loaded = { i8: -0x7f, u8: 0x81, i16: -0x7d7f, u16: 0x8281, i32: -0x7b7c7d7f, u32: -0x7b7c7d7f };
      for (const type of Object.keys(loaded) as (keyof typeof loaded)[]) {
        bytes.fill(0);
        const copy = emit((k) =>
          amongLiveValues(k, live, () => {
            k.storeInt({ base: k.args[0], index: k.args[1], offset: -4 }, k.args[2], type);
            return k.loadInt({ base: k.args[0], offset: 8 }, type);
          }),
        );
        expect(copy(address, 12, 0x84838281 | 0)).toBe(loaded[type]);
        const stored = [0x81, 0x82, 0x83, 0x84].slice(0, Number(type.slice(1)) / 8);
        expect([...bytes]).toEqual(indicesUpTo(24).map((i) => stored[i - 8] ?? 0));
      }
    },
  );

  testEverySandbox(`bitwise operations, shifts and division, among ${live} values`, ({ emit }) => {
    const expected = { or: 0x7f5, xor: 0x7f1, shl: 0x7f4 << 5, shr: 0x3f, sar: 0x3f, div: 407, rem: 1 };
    for (const fn of Object.keys(expected) as (keyof typeof expected)[]) {
      for (const isConstant of [false, true]) {
        const run = emit((k) => amongLiveValues(k, live, () => k.int(fn, k.args[3], isConstant ? 5 : k.args[0])));
        expect(run(5, 0, 0, 0x7f4), fn).toBe(expected[fn]);
      }
    }
    expect(emit((k) => k.return(k.int("sar", k.args[0], 2)))(-16)).toBe(-4);
  });

  testEverySandbox(`a call passes five arguments and keeps ${live} live values`, ({ emit, memory, address }) => {
    const digits = emit((k) => {
      k.store({ base: k.args[4], offset: 64 }, k.splat(k.set(-1)), "single");
      amongLiveValues(k, 20, () => k.args.slice(0, 4).reduce((sum, digit) => k.add(k.mul(sum, 10), digit)));
    });
    const caller = emit((k) => {
      const [callee, base, a, b] = k.args;
      const vector = k.splat(a);
      amongLiveValues(k, live, () => {
        const sum = k.set(0);
        k.repeat(2, () => k.advance(sum, k.call(callee, [-1, b, 7, a, base])));
        k.store({ base }, vector, "single");
        return sum;
      });
    });
    expect(caller(digits.callee, address, 3, 4)).toBe(2 * (-1000 + 473));
    expect([0, 16].map((i) => new Int32Array(memory)[i])).toEqual([3, -1]);
  });

  testEverySandbox(`atomics give the old value, among ${live} values`, ({ emit, memory, address }) => {
    const words = new Int32Array(memory);
    const run = (body: (k: KernelBuilder, at: { base: Int; offset: number }) => Int, ...args: number[]) => [
      emit((k) => amongLiveValues(k, live, () => body(k, { base: k.args[0], offset: 4 })))(address, ...args),
      ...words.subarray(0, 3),
    ];
    const storeAndLoad = run((k, at) => {
      k.atomicStore(at, -5);
      return k.int("min", k.atomicLoad(at), 0);
    });
    expect(storeAndLoad).toEqual([-5, 0, -5, 0]);
    expect(run((k, at) => k.atomicAdd(at, k.args[1]), 2)).toEqual([-5, 0, -3, 0]);
    expect(run((k, at) => k.compareExchange(at, k.args[1], k.args[2]), 4, 9)).toEqual([-3, 0, -3, 0]);
    expect(run((k, at) => k.compareExchange(at, k.args[1], k.args[2]), -3, 9)).toEqual([-3, 0, 9, 0]);
  });
}

testEverySandbox("break leaves the innermost loop, and return the function", ({ emit }) => {
  // Adds up the lengths of the Collatz sequences from 1 to n, but gives up at a number above the limit.
  const collatz = emit((k) => {
    const [n, limit] = k.args;
    const steps = k.set(0);
    k.range(1, k.add(n, 1), 1, (start) => {
      const x = k.set(start);
      k.loop(() => {
        k.if(x, "==", 1, () => k.break());
        k.if(x, ">", limit, () => k.return(k.mul(x, -1)));
        k.if(
          k.int("and", x, 1),
          "==",
          0,
          () => k.int("shr", x, 1, x),
          () => k.set(k.add(k.mul(x, 3), 1), x),
        );
        k.advance(steps, 1);
      });
    });
    k.return(steps);
  });
  expect(collatz(7, 100)).toBe(0 + 1 + 7 + 2 + 5 + 8 + 16);
  expect(collatz(7, 50)).toBe(-52);
  expect(emit(() => {})(1, 2, 3)).toBe(0);
});

testEverySandbox("two threads that share a spin lock lose no addition", async ({ emit, memory, address }) => {
  const ROUNDS = 200_000;
  const player = emit((k) => {
    const [lock, arrived, guarded, atomic] = [0, 64, 128, 192].map((offset) => ({ base: k.args[0], offset }));
    const spinUntil = (read: () => Int, wanted: number): void =>
      k.loop(() =>
        k.if(
          read(),
          "==",
          wanted,
          () => k.break(),
          () => k.pause(),
        ),
      );
    k.atomicAdd(arrived, 1);
    spinUntil(() => k.atomicLoad(arrived), 2);
    k.repeat(ROUNDS, () => {
      spinUntil(() => k.compareExchange(lock, 0, 1), 0);
      k.storeInt(guarded, k.add(k.loadInt(guarded), 1));
      k.atomicStore(lock, 0);
      k.atomicAdd(atomic, 1);
    });
  });
  await Promise.all([player.inWorker(address), player.inWorker(address)]);
  expect([32, 48].map((i) => new Int32Array(memory)[i])).toEqual([2 * ROUNDS, 2 * ROUNDS]);
});
