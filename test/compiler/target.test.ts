// The machine model: what is read from the processor, and what follows from it.

import { expect, test, vi } from "vitest";
import type { Machine } from "../../src/backends/machine.ts";
import { open } from "../../src/backends/selection.ts";
import { type Query, readCaches, x86Target } from "../../src/backends/x86/processor.ts";
import { AVX2, AVX512 } from "../../src/backends/x86/selection.ts";
import { matmul } from "../../src/compiler/builders.ts";
import { DEFAULT_CACHES } from "../../src/compiler/ir/target.ts";
import { scheduleProgram } from "../../src/compiler/schedule/schedule.ts";
import { input } from "../../src/compiler/value.ts";
import { expectClose } from "../support/expect.ts";
import { backends } from "../support/modes.ts";
import { seededTensor } from "../support/random.ts";
import { testEveryEmitter } from "./harness.ts";

const KB = 1024;

/** A processor that lists caches of 64-byte lines, each as its type, level, ways and sets. */
const listing =
  (cacheLeaf: number, caches: number[][], isHybrid = false): Query =>
  (_, leaf, subleaf = 0) => {
    const none = { eax: 0, ebx: 0, ecx: 0, edx: 0 };
    if (leaf === 7) return { ...none, edx: Number(isHybrid) << 15 };
    if (leaf === 0x80000000) return { ...none, eax: Math.max(cacheLeaf, 0x80000008) };
    if (leaf !== cacheLeaf || !caches[subleaf]) return none;
    const [type, level, ways, sets] = caches[subleaf];
    return { ...none, eax: type | (level << 5), ebx: ((ways - 1) << 22) | 63, ecx: sets - 1 };
  };

test("cache sizes come from Intel's leaf or AMD's, unless the cores differ or none is listed", () => {
  const caches = [
    [1, 1, 12, 64],
    [2, 1, 8, 64],
    [3, 2, 16, 1024],
    [3, 3, 15, 114688],
  ];
  for (const leaf of [4, 0x8000001d])
    expect(readCaches(listing(leaf, caches))).toEqual({
      line: 64,
      level1: 48 * KB,
      level2: 1024 * KB,
      level3: 2 ** 25,
    });
  expect(readCaches(listing(4, caches, true))).toEqual(DEFAULT_CACHES);
  expect(readCaches(listing(4, []))).toEqual(DEFAULT_CACHES);
});

test("the GEMM tile fills the registers", () => {
  expect(x86Target().tile).toEqual({ rows: 6, vectors: 2 });
  expect(x86Target(AVX512).tile).toEqual({ rows: 6, vectors: 4 });
  for (const backend of backends) {
    const { tile, vectorRegisters, reservedVectorRegisters } = (open(backend) as Machine).target;
    expect((tile.rows + 1) * tile.vectors + 1).toBeLessThanOrEqual(vectorRegisters - reservedVectorRegisters);
  }
});

test("larger caches give a product larger blocks", () => {
  const inputs = [input("float32", [2304, 2304]), input("float32", [2304, 2304])];
  const blocksFor = (level1: number, level2: number): number[] => {
    const target = x86Target(AVX2, { ...DEFAULT_CACHES, level1, level2 });
    const { steps, parameters } = scheduleProgram({ inputs, outputs: [matmul(inputs[0], inputs[1])] }, target).now();
    const { kernel, parameterOffset } = steps[steps.length - 1];
    return ["blockDepth", "blockColumns"].map((name) => parameters[parameterOffset + kernel.parameters.indexOf(name)]);
  };
  const [small, large] = [blocksFor(32 * KB, 512 * KB), blocksFor(48 * KB, 2048 * KB)];
  for (const i of [0, 1]) expect(large[i]).toBeGreaterThan(small[i]);
});

testEveryEmitter(
  "a product is right with the smallest caches and the largest",
  (run, machine) => {
    const [m, n, k] = [130, 600, 801];
    const tensors = [seededTensor([m, k], 1), seededTensor([k, n], 2)];
    const [a, b] = tensors.map((tensor) => tensor.dataSync());
    const expected = new Float64Array(m * n);
    for (let i = 0; i < m; i++)
      for (let d = 0; d < k; d++) for (let j = 0; j < n; j++) expected[i * n + j] += a[i * k + d] * b[d * n + j];
    for (const caches of [
      { line: 64, level1: 16 * KB, level2: 256 * KB, level3: 2 ** 22 },
      { line: 64, level1: 64 * KB, level2: 2048 * KB, level3: 2 ** 25 },
    ]) {
      const changed = vi.spyOn(machine.target, "caches", "get").mockReturnValue(caches);
      const [actual] = run(matmul, ...tensors);
      changed.mockRestore();
      expectClose(actual, expected, { rtol: 1e-4, atol: 2e-4 });
    }
  },
  [1],
);
