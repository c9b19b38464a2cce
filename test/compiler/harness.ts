// Runs a program on a back end with every buffer, intermediates too, between guards.

import { expect, test } from "vitest";
import { collectOutputs } from "../../src/backends/executable.ts";
import { alignUp, type Machine } from "../../src/backends/machine.ts";
import { open } from "../../src/backends/selection.ts";
import { scheduleProgram } from "../../src/compiler/schedule/schedule.ts";
import { input, type Value } from "../../src/compiler/value.ts";
import { canVectorize } from "../../src/compiler/vectorizable.ts";
import { allocate, type TypedArray } from "../../src/core/dtypes.ts";
import type { HostTensor, Tensor } from "../../src/core/tensor.ts";
import { backends } from "../support/modes.ts";

const GUARD_BYTES = 128;
/** As a float this is NaN, so a stray read shows in the result as a stray write shows in the guard. */
const GUARD = 0xff;

export type Build = (...inputs: Value[]) => Value | Value[];
export type Guarded = (build: Build, ...tensors: Tensor[]) => HostTensor[];

export function toProgram(build: Build, tensors: readonly Tensor[]) {
  const inputs = tensors.map(({ dtype, shape }) => input(dtype, shape));
  return { inputs, outputs: [build(...inputs)].flat() };
}

function runGuarded(
  machine: Machine,
  threads: number,
  build: Build,
  tensors: Tensor[],
  invariantInputs?: [],
): HostTensor[] {
  const program = toProgram(build, tensors);
  expect(canVectorize(program.outputs)).toBe(true);
  const plan = scheduleProgram({ ...program, invariantInputs }, machine.target, false).now();
  const buffers = plan.buffers.map((buffer) => {
    if (buffer.kind === "result") return allocate(buffer.dtype, buffer.size) as TypedArray;
    return (buffer.kind === "constant" ? buffer.tensor : tensors[buffer.index].host()).storage.slice() as TypedArray;
  });

  const start = machine.bytesFor(plan, threads);
  let end = start + GUARD_BYTES;
  const offsets = buffers.map(({ byteLength }) => {
    // Four bytes past a cache line, since tensors need not be aligned to one.
    const offset = alignUp(end) + 4;
    end = offset + byteLength + GUARD_BYTES;
    return offset;
  });
  machine.load(plan);
  const workspace = machine.reserve(end);
  const memory = new Uint8Array(workspace.words.buffer, workspace.byteOffset, end).fill(GUARD, start);
  const bytes = buffers.map((buffer) => new Uint8Array(buffer.buffer));
  for (const [i, { kind }] of plan.buffers.entries()) if (kind !== "result") memory.set(bytes[i], offsets[i]);

  machine.launch(
    plan,
    workspace,
    offsets.map((offset) => workspace.address + offset),
    threads,
  );

  for (const [i, { kind }] of plan.buffers.entries()) {
    const place = memory.subarray(offsets[i], offsets[i] + bytes[i].length);
    if (kind === "result") bytes[i].set(place);
    else expect(Buffer.compare(place, bytes[i]), "an input was written to").toBe(0);
    place.fill(GUARD);
  }
  expect(Buffer.compare(memory.subarray(start), Buffer.alloc(end - start, GUARD)), "a guard was written to").toBe(0);
  return collectOutputs(plan, buffers);
}

/** One test for each emitter and number of threads. With `invariantInputs` it is planned as a graph's segment is. */
export function testEveryEmitter(
  name: string,
  body: (run: Guarded, machine: Machine) => unknown,
  threadCounts = [1, 3],
  invariantInputs?: [],
): void {
  for (const backend of backends) {
    for (const threads of threadCounts) {
      test(`${name} [${backend}, threads: ${threads}]`, async () => {
        const machine = open(backend) as Machine;
        await machine.pool(threads).ready();
        await body((build, ...tensors) => runGuarded(machine, threads, build, tensors, invariantInputs), machine);
      });
    }
  }
}
