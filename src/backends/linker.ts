// Links schedules into one command list: it decides where each of their buffers lies, and adds their checks.

import { NO_FAULT } from "../compiler/schedule/legalize.ts";
import type { InPlace, KernelSequence, Schedule } from "../compiler/schedule/schedule.ts";
import { type DType, dtypes } from "../core/dtypes.ts";
import { indicesUpTo, type Shape, sizeOf } from "../core/shape.ts";
import type { HostTensor } from "../core/tensor.ts";
import { CommandListBuilder, type OpenLoop, type Pointer } from "./commands/builder.ts";
import type { BufferAccess, Command, FrameRegister, Label } from "./commands/list.ts";
import {
  CpuExecutable,
  type Fault,
  type Linked,
  type LinkedTensor,
  type PrepackGroup,
  type Source,
} from "./executable.ts";
import type { Extent, Machine } from "./machine.ts";

export interface Buffer extends Pointer {
  /** Its index among the executable's sources. A buffer in the arena, or one whose address is computed, has none. */
  readonly source?: number;
}

export interface TensorType {
  readonly dtype: DType;
  readonly shape: Shape;
}

/** A tensor inside a command list. */
export interface LinkedOperand extends TensorType {
  readonly buffer: Buffer;
}

export interface LaunchOptions {
  /**
   * Chooses the buffer for an output. It is told the inputs that the output may overwrite. By default, an output lies in
   * the arena.
   */
  readonly destination?: (output: number, type: TensorType, overwritable: readonly number[]) => Buffer | undefined;
  /** The positions of the inputs that prepacking may read. */
  readonly invariantInputs?: readonly number[];
  /** The loop during which those inputs stay the same. */
  readonly loop?: OpenLoop;
}

export const extentOf = ({ dtype, shape }: TensorType): Extent => ({ dtype, size: sizeOf(shape) });
export const bytesOf = ({ dtype, size }: Extent): number => size * dtypes[dtype].bytes;

const faultOf =
  (fail: Schedule["failures"][number], indices: LinkedTensor): Fault =>
  (at, tensorOf) =>
    fail(tensorOf(indices), at);

export class Linker {
  readonly commands = new CommandListBuilder();
  /** Where a run goes on instead of failing, if the caller will do the failed work again in another way. */
  onFault: Label | undefined;
  readonly #end = this.commands.label();
  readonly #machine: Machine;
  readonly #sources: Source[] = [];
  readonly #groups: PrepackGroup[] = [];
  readonly #faults: Fault[] = [];
  /** The buffers of each schedule that was launched. */
  readonly #launched: (readonly Buffer[])[] = [];
  #faultScalars: readonly { register: FrameRegister; index: number }[] = [];

  constructor(machine: Machine) {
    this.#machine = machine;
  }

  #add(source: Source, access: BufferAccess, bytes: number): Buffer {
    const { register, into } = this.commands.buffer(access, bytes);
    return { register, bytes, into, source: this.#sources.push(source) - 1 };
  }

  input(index: number, bytes: number, access: BufferAccess = "read"): Buffer {
    return this.#add({ kind: "input", index }, access, bytes);
  }

  constant(tensor: HostTensor): Buffer {
    return this.#add({ kind: "constant", tensor }, "invariant", bytesOf(tensor));
  }

  /** A buffer that outlives the run. The caller may donate the input that it `overwrites`. */
  result({ dtype, size }: Extent, overwrites?: number): Buffer {
    return this.#add({ kind: "result", dtype, size, overwrites }, "write", bytesOf({ dtype, size }));
  }

  /** The operand as the caller can see it. One that lies in the arena is copied out. */
  expose({ buffer, dtype, shape }: LinkedOperand): LinkedTensor {
    if (buffer.source !== undefined) return { buffer: buffer.source, dtype, shape };
    const result = this.result({ dtype, size: sizeOf(shape) });
    this.commands.copy(result, buffer);
    return { buffer: result.source as number, dtype, shape };
  }

  /** Ends the run with a fault, or goes on at `onFault`. */
  raise(describe: () => Fault, detail?: FrameRegister): void {
    const { commands, onFault } = this;
    if (onFault === undefined) {
      if (this.#faults.length === 0) this.#faultScalars = [commands.scalar(), commands.scalar()];
      commands.move(commands.constant(this.#faults.push(describe())), this.#faultScalars[0].register);
      if (detail !== undefined) commands.move(detail, this.#faultScalars[1].register);
    }
    commands.jump(onFault ?? this.#end);
  }

  /** The buffers that a schedule's prepacking makes. */
  #prepack(
    { prepacking }: Schedule,
    inputs: readonly Buffer[],
    { invariantInputs = [], loop }: LaunchOptions,
  ): (index: number) => Buffer {
    if (!prepacking) return () => inputs[-1];
    const sources = new Map(invariantInputs.map((i) => [i, this.#sources[inputs[i].source ?? -1]]));
    const isGiven = (source?: Source): boolean => source?.kind === "input" || source?.kind === "constant";
    const isRead = new Set(
      prepacking.cacheKeys.flatMap(({ dependencies }) =>
        dependencies.flatMap((buffer) => (buffer.kind === "input" ? buffer.index : [])),
      ),
    );
    for (const input of invariantInputs) if (!isRead.has(input)) sources.delete(input);
    if ([...sources.values()].every(isGiven)) {
      const link = (sequence: KernelSequence): CpuExecutable => linkSchedule(this.#machine, sequence);
      const group = this.#groups.push({ prepacking, inputs: sources, link }) - 1;
      return (index) => this.#add({ kind: "prepacked", group, index }, "invariant", 0);
    }

    // What it reads is computed in this run, so it becomes part of the run: of a loop's first iteration.
    const { commands } = this;
    const sequence = prepacking.scheduleFor(indicesUpTo(prepacking.cacheKeys.length)).now();
    let outputs: LinkedOperand[] = [];
    commands.unless(loop?.iteration ?? commands.constant(0), "==", commands.constant(1), () => {
      outputs = this.launch(sequence, inputs, {
        destination: (_, type) => commands.temporary(bytesOf(extentOf(type)), loop),
      });
    });
    return (index) => outputs[index].buffer;
  }

  /** Kernels cannot throw, so each check has left the position of its first fault, and its indices, among the outputs. */
  #check({ failures }: Schedule, evidence: readonly LinkedOperand[]): void {
    const { commands } = this;
    for (const [i, fail] of failures.entries()) {
      const position = commands.load(evidence[2 * i].buffer);
      commands.unless(position, "==", commands.constant(NO_FAULT), () => {
        this.raise(() => faultOf(fail, this.expose(evidence[2 * i + 1])), position);
      });
    }
  }

  /** Adds a schedule's kernels, and gives its outputs. */
  launch(sequence: KernelSequence, inputs: readonly Buffer[], options: LaunchOptions = {}): LinkedOperand[] {
    const { commands } = this;
    const schedule: Schedule =
      "failures" in sequence ? (sequence as Schedule) : { ...sequence, failures: [], prepacking: undefined };
    const count = schedule.outputs.length - 2 * schedule.failures.length;
    const prepacked = this.#prepack(schedule, inputs, options);
    const inputOf = ({ input }: InPlace): number => (schedule.buffers[input] as { index: number }).index;

    const chosen = new Map<number, Buffer>();
    for (const [output, type] of schedule.outputs.slice(0, count).entries()) {
      const { buffer } = type;
      if (schedule.buffers[buffer].kind !== "result" || chosen.has(buffer)) continue;
      const overwritable = schedule.inPlace.filter(({ result }) => result === buffer).map(inputOf);
      const destination = options.destination?.(output, type, overwritable);
      if (destination) chosen.set(buffer, destination);
    }
    // A buffer in the arena would tie the list to these sizes. See `resize`.
    for (const type of !options.loop ? schedule.outputs.slice(count) : [])
      if (schedule.buffers[type.buffer].kind === "result" && !chosen.has(type.buffer))
        chosen.set(type.buffer, this.result(extentOf(type)));
    const buffers = schedule.buffers.map((buffer, i): Buffer => {
      if (buffer.kind === "input") return inputs[buffer.index];
      if (buffer.kind === "constant") return this.constant(buffer.tensor);
      if (buffer.kind === "prepacked") return prepacked(buffer.index);
      return chosen.get(i) ?? commands.temporary(bytesOf(buffer));
    });
    this.#launched.push(buffers);
    const outputs = schedule.outputs.map(({ buffer, dtype, shape }) => ({
      buffer: { ...buffers[buffer], bytes: bytesOf({ dtype, size: sizeOf(shape) }) },
      dtype,
      shape,
    }));

    const launchStep = schedule.steps.length > 0 ? commands.bind(sequence, buffers) : () => {};
    for (let step = 0; step <= schedule.steps.length; step++) {
      if (step === schedule.stepsBeforeChecks) this.#check(schedule, outputs.slice(count));
      const copy = schedule.inPlace.find(({ copyStep }) => copyStep === step);
      if (copy)
        commands.unless(buffers[copy.result].register, "==", buffers[copy.input].register, () => launchStep(step));
      else if (step < schedule.steps.length) launchStep(step);
    }
    return outputs.slice(0, count);
  }

  finish(operands: readonly LinkedOperand[]): CpuExecutable {
    const outputs = operands.map((operand) => this.expose(operand));
    this.commands.place(this.#end);
    const list = this.commands.finish();
    const [sources, groups, faults] = [this.#sources, this.#groups, this.#faults];
    const isResizable = this.#launched.length === 1 && !this.commands.hasTemporaries;
    return new CpuExecutable(this.#machine, {
      list,
      sources,
      outputs,
      groups,
      faults,
      faultScalar: this.#faultScalars[0]?.index,
      scheduleSources: isResizable ? this.#launched[0].map(({ source }) => source as number) : undefined,
    });
  }
}

/**
 * A list that runs one schedule and gives all its outputs, for another schedule of the same template. Its commands are
 * the same, so nothing is linked again. It must have `scheduleSources`.
 */
export function resize(linked: Linked, schedule: Schedule): Linked {
  const { list, groups, faultScalar } = linked;
  const scheduleSources = linked.scheduleSources as readonly number[];
  const sources = linked.sources.slice();
  for (let i = 0; i < schedule.buffers.length; i++) {
    const [buffer, at] = [schedule.buffers[i], scheduleSources[i]];
    const source = sources[at];
    if (buffer.kind === "constant") sources[at] = buffer;
    else if (buffer.kind === "result" && source.kind === "result")
      sources[at] = { kind: "result", dtype: buffer.dtype, size: buffer.size, overwrites: source.overwrites };
  }
  const tensors = schedule.outputs.map(({ buffer, dtype, shape }) => ({
    buffer: scheduleSources[buffer],
    dtype,
    shape,
  }));
  const evidence = tensors.splice(linked.outputs.length);
  const commands = list.commands.map(
    (command): Command =>
      command.op === "launch"
        ? { op: "launch", sequence: schedule, step: command.step, table: command.table, code: command.code }
        : command,
  );
  const work = schedule.steps.reduce((sum, step) => sum + step.work, 0);
  return {
    list: { ...list, commands, work, arenaBytes: schedule.arenaBytes },
    sources,
    outputs: tensors,
    groups,
    faults: schedule.failures.map((fail, i) => faultOf(fail, evidence[2 * i + 1])),
    faultScalar,
    scheduleSources,
  };
}

/** A schedule by itself. */
export function linkSchedule(
  machine: Machine,
  sequence: KernelSequence,
  invariantInputs: readonly number[] = [],
): CpuExecutable {
  const linker = new Linker(machine);
  const inputs: Buffer[] = [];
  for (const index of invariantInputs) inputs[index] = linker.input(index, 0, "invariant");
  for (const buffer of sequence.buffers)
    if (buffer.kind === "input") inputs[buffer.index] ??= linker.input(buffer.index, 0);
  const destination = (_: number, type: TensorType): Buffer => linker.result(extentOf(type));
  return linker.finish(linker.launch(sequence, inputs, { destination, invariantInputs }));
}
