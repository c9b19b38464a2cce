// Runs a program on a back end with every buffer, intermediates too, between guards.

import { expect, test } from "vitest";
import { CommandListBuilder } from "../../src/backends/commands/builder.ts";
import { verifyCommandList } from "../../src/backends/commands/list.ts";
import { recordLaunches } from "../../src/backends/commands/profile.ts";
import { linkSchedule } from "../../src/backends/linker.ts";
import { alignUp, type Machine } from "../../src/backends/machine.ts";
import { open, selection } from "../../src/backends/selection.ts";
import { isDone } from "../../src/backends/threads/pool.ts";
import type { Program } from "../../src/compiler/primitives.ts";
import { NO_FAULT } from "../../src/compiler/schedule/legalize.ts";
import { scheduleProgram } from "../../src/compiler/schedule/schedule.ts";
import { input, type Value } from "../../src/compiler/value.ts";
import { canVectorize } from "../../src/compiler/vectorizable.ts";
import { allocate, reinterpretStorage, type TypedArray } from "../../src/core/dtypes.ts";
import { HostTensor, type Tensor } from "../../src/core/tensor.ts";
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
  const schedule = scheduleProgram({ ...program, invariantInputs }, machine.target, false).now();
  // Each buffer is the caller's, so that none lies in the arena.
  const commands = new CommandListBuilder();
  const launch = commands.bind(
    schedule,
    schedule.buffers.map(() => commands.buffer("readWrite", 0)),
  );
  for (const step of schedule.steps.keys()) launch(step);
  const list = commands.finish();
  verifyCommandList(list);
  const buffers = schedule.buffers.map((buffer) => {
    if (buffer.kind === "result") return allocate(buffer.dtype, buffer.size) as TypedArray;
    return (buffer.kind === "constant" ? buffer.tensor : tensors[buffer.index].host()).storage.slice() as TypedArray;
  });

  const encoded = machine.encode(list, threads);
  const start = machine.bytesFor(list, encoded);
  let end = start + GUARD_BYTES;
  const offsets = buffers.map(({ byteLength }) => {
    // Four bytes past a cache line, since tensors need not be aligned to one.
    const offset = alignUp(end) + 4;
    end = offset + byteLength + GUARD_BYTES;
    return offset;
  });
  const workspace = machine.reserve(end);
  const memory = new Uint8Array(workspace.words.buffer, workspace.byteOffset, end).fill(GUARD, start);
  const bytes = buffers.map((buffer) => new Uint8Array(buffer.buffer));
  for (const [i, { kind }] of schedule.buffers.entries()) if (kind !== "result") memory.set(bytes[i], offsets[i]);

  const addresses = offsets.map((offset) => workspace.address + offset);
  const run = machine.start(list, encoded, { workspace, bytes: end, addresses }, []);
  while (!isDone(run)) machine.pool.advance(run);
  recordLaunches(encoded, run.stops ?? []);

  for (const [i, { kind }] of schedule.buffers.entries()) {
    const place = memory.subarray(offsets[i], offsets[i] + bytes[i].length);
    if (kind === "result") bytes[i].set(place);
    else expect(Buffer.compare(place, bytes[i]), "an input was written to").toBe(0);
    place.fill(GUARD);
  }
  expect(Buffer.compare(memory.subarray(start), Buffer.alloc(end - start, GUARD)), "a guard was written to").toBe(0);

  const outputs = schedule.outputs.map(
    ({ buffer, dtype, shape }) => new HostTensor(dtype, shape, reinterpretStorage(buffers[buffer], dtype)),
  );
  const evidence = outputs.splice(outputs.length - 2 * schedule.failures.length);
  for (const [i, fail] of schedule.failures.entries()) {
    const position = evidence[2 * i].item() as number;
    if (position !== NO_FAULT) throw fail(evidence[2 * i + 1], position);
  }
  return outputs;
}

/** The program as vector code for the back end that runs now, however little work it is. */
export function compile(program: Program) {
  const { machine } = selection();
  const schedule = scheduleProgram(program, machine.target).now();
  const executable = linkSchedule(
    machine,
    schedule,
    program.invariantInputs?.map((value) => program.inputs.indexOf(value)),
  );
  verifyCommandList(executable.linked.list);
  return Object.assign((inputs: readonly HostTensor[]) => executable.run(inputs), { schedule });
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
        await machine.pool.ready(threads);
        await body((build, ...tensors) => runGuarded(machine, threads, build, tensors, invariantInputs), machine);
      });
    }
  }
}
