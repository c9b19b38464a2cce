// The printer, the verifier, legalisation and the register allocator.

import fc from "fast-check";
import { expect, test } from "vitest";
import { x86Target } from "../../src/backends/x86/processor.ts";
import { allocateRegisters } from "../../src/compiler/ir/allocation.ts";
import { KernelBuilder } from "../../src/compiler/ir/builder.ts";
import { type Kernel, operandsOf, resultOf, type Vec } from "../../src/compiler/ir/instructions.ts";
import { printKernel } from "../../src/compiler/ir/print.ts";
import { verifyKernel } from "../../src/compiler/ir/verify.ts";
import { indicesUpTo } from "../../src/core/shape.ts";
import { expectStatus } from "../support/expect.ts";

type Write = (k: KernelBuilder) => unknown;

/** The test setup has `finish` verify each phase. */
function kernelOf(write: Write, target = x86Target()): Kernel {
  const k = new KernelBuilder(target);
  write(k);
  return k.finish();
}

test("a kernel prints with its types, reinterpretations and blocks", () => {
  const kernel = kernelOf((k) => {
    const x = k.load("f32", { base: k.scratch, offset: 32 });
    k.while(k.firstUnit, "<", 3, () =>
      k.if(
        k.any(k.lt(k.signed(x), 0)),
        "!=",
        0,
        () => k.break(),
        () => k.store({ base: k.scratch }, x, k.endUnit),
      ),
    );
  });
  expect(printKernel(kernel).split("\n")).toEqual([
    "%5: f32x8 = load [%4 + 32], f32, dense",
    "loop %2 < 3 {",
    "  %6: i32x8 = constant 0",
    "  %7: m32x8 = lt %5 as i32, %6",
    "  %8 = any %7",
    "  if %8 != 0 {",
    "    break",
    "  } else {",
    "    store [%4], %5, f32, every %3",
    "  }",
    "}",
  ]);
});

const float = (k: KernelBuilder): Vec => k.load("f32", { base: k.scratch });

const FAULTS: Record<string, [Write, RegExp]> = {
  "adding a float to an integer": [(k) => k.add(float(k), k.constant("i32", 1)), /add %5, %6`: its types do not fit/],
  "shifting a float": [(k) => k.shift("shl", float(k), 1), /types do not fit/],
  "arithmetic on a storage type": [(k) => k.add(k.load("f16", { base: k.scratch }), 1), /types do not fit/],
  "a conversion that takes several steps": [(k) => k.convert(float(k), "u8"), /types do not fit/],
  "storing a mask": [(k) => k.store({ base: k.scratch }, k.lt(float(k), 0)), /types do not fit/],
  "reading a mask as numbers": [(k) => k.add(k.as(k.lt(float(k), 0), "i32"), 1), /across classes/],
  "reinterpreting the width of a split vector": [(k) => k.copy(k.as(k.constant("i64", 0), "i32")), /another size/],
  "a vector of four registers": [(k) => k.withLanes(32, () => float(k)), /does not fit the target/],
  "writing to a constant": [(k) => k.copy(float(k), k.constant("f32", 0)), /written twice/],
  "a break outside a loop": [(k) => k.break(), /outside any loop/],
  "a value from one side of a branch": [
    (k) => {
      const x = k.newVec("f32", 8);
      k.if(k.scratch, "==", 0, () => k.copy(float(k), x));
      k.copy(x);
    },
    /%5 may be read before it is written/,
  ],
  "a sum that is not set before its loop": [
    (k) => {
      const sum = k.newVec("f32", 8);
      k.repeat(2, () => k.binary("add", sum, float(k), sum));
    },
    /%5 may be read before it is written/,
  ],
  "a value that a break can skip": [
    (k) => {
      const x = k.newVec("f32", 8);
      k.loop(() => {
        k.if(k.scratch, "==", 0, () => k.break());
        k.copy(float(k), x);
      });
      k.copy(x);
    },
    /%5 may be read before it is written/,
  ],
};

test.each(Object.keys(FAULTS))("the verifier refuses %s", (name) => {
  const [write, message] = FAULTS[name];
  expectStatus(() => kernelOf(write), "INTERNAL", message);
});

test("legalisation splits a wide type, and expands only what the target lacks", () => {
  const square: Write = (k) => {
    const x = k.load("i64", { base: k.scratch });
    k.store({ base: k.scratch }, k.mul(x, x));
  };
  const native = kernelOf(square, { ...x86Target(), hasInstruction: () => true });
  expect(printKernel(native).match(/i64x4 = mul /g)).toHaveLength(2);
  expectStatus(() => verifyKernel(native, "legal instructions", x86Target()), "INTERNAL", /AVX2 lacks it/);
  expect(printKernel(kernelOf(square)).match(/u64x4 = mulWide /g)).toHaveLength(6);
});

const fileOf = (count: number, preserved: number[] = []) => ({ available: indicesUpTo(count), preserved });

test.each([15, 32, 70])("%i registers go to as many live vectors, and masks have their own", (count) => {
  let [vectors, masks]: Vec[][] = [];
  const kernel = kernelOf((k) => {
    vectors = indicesUpTo(count + 3).map(() => float(k));
    masks = indicesUpTo(9).map((i) => k.lt(vectors[i], 0));
    for (const [i, x] of vectors.entries()) k.store({ base: k.scratch }, k.keep(x, masks[i % 9]));
  });
  const assigned = allocateRegisters(kernel, { int: fileOf(8), vec: fileOf(count), mask: fileOf(7) });
  expect(vectors.map(({ id }) => assigned[id])).toEqual([...indicesUpTo(count), undefined, undefined, undefined]);
  expect(masks.map(({ id }) => assigned[id])).toEqual([...indicesUpTo(7), undefined, undefined]);
});

test("with 32 registers, no value is overwritten before its last read, across loops and calls", () => {
  const steps = fc.array(fc.tuple(fc.nat(11), fc.nat(999), fc.nat(999)), { minLength: 80, maxLength: 200 });
  const vectors = fileOf(32, [8, 9, 30, 31]);
  const property = fc.property(steps, (chosen) => {
    const kernel = kernelOf((k) => {
      const write = (values: Vec[], count: number): void => {
        for (const [kind, i, j] of chosen.splice(0, count)) {
          const [a, b] = [values[i % values.length], values[j % values.length]];
          if (kind === 0) k.repeat(2, () => write([...values], 8));
          else if (kind === 1 && i < 200) k.call(k.scratch, []);
          else if (kind === 2) k.binary("add", a, b, a);
          else values.push(k.select(k.lt(a, b), a, b));
        }
      };
      write(
        indicesUpTo(30).map(() => float(k)),
        100,
      );
    });
    const assigned = allocateRegisters(kernel, { int: fileOf(8), vec: vectors, mask: vectors });
    // Runs each loop twice, and follows which value each register holds.
    const holders = new Map<number | undefined, number>();
    const run = (block: Kernel["body"]): void => {
      for (const instruction of block) {
        if (instruction.op === "loop") run([...instruction.body, ...instruction.body]);
        if (instruction.op === "call")
          for (const n of vectors.available) if (!vectors.preserved.includes(n)) holders.delete(n);
        for (const { id } of operandsOf(instruction).filter(
          ({ kind, id }) => kind !== "int" && assigned[id] !== undefined,
        ))
          expect(holders.get(assigned[id])).toBe(id);
        const result = resultOf(instruction);
        if (result && result.kind !== "int") holders.set(assigned[result.id], result.id);
      }
    };
    run(kernel.body);
    expect(assigned).toContain(31);
  });
  fc.assert(property, { seed: 3, numRuns: 40, endOnFailure: true });
});
