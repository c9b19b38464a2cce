// Builds a command list, and gives its temporary buffers their places in the arena.

import { BLOCK_BYTES } from "../../compiler/ir/builder.ts";
import { planArena } from "../../compiler/schedule/memory.ts";
import type { KernelSequence } from "../../compiler/schedule/schedule.ts";
import { ARENA, type BufferAccess, type Command, type CommandList, type FrameRegister, type Label } from "./list.ts";

/** A buffer in the arena. It is live from its `first` command to its `last`. */
interface Temporary {
  readonly register: FrameRegister;
  readonly bytes: number;
  readonly first: number;
  last: number;
}

/** A register that holds the address of a buffer. */
export interface Pointer {
  readonly register: FrameRegister;
  readonly bytes: number;
  /** The temporaries that it may point into. Using the pointer keeps them live. */
  readonly into: readonly Temporary[];
}

/** A loop that is being built. */
export interface OpenLoop {
  readonly start: number;
  /** Holds 0 in the first iteration. */
  readonly iteration: FrameRegister;
  readonly top: Label;
  readonly end: Label;
}

export class CommandListBuilder {
  readonly #commands: Command[] = [];
  readonly #registers: number[] = [0];
  readonly #constants = new Map<number, FrameRegister>();
  readonly #buffers: CommandList["buffers"][number][] = [];
  readonly #scalars: FrameRegister[] = [];
  readonly #code: CommandList["code"][number][] = [];
  readonly #temporaries: Temporary[] = [];
  /** Sequences run one after another, so their own intermediates all lie at the start of the arena. */
  #sharedBytes = 0;
  #labelCount = 0;
  #work = 0;
  #hasLoops = false;

  register(initial = 0): FrameRegister {
    return this.#registers.push(initial) - 1;
  }

  /** A register that nothing writes. */
  constant(value: number): FrameRegister {
    if (!this.#constants.has(value)) this.#constants.set(value, this.register(value));
    return this.#constants.get(value) as FrameRegister;
  }

  /** The next of the caller's scalars: its register, and its index among them. */
  scalar(): { register: FrameRegister; index: number } {
    const register = this.register();
    return { register, index: this.#scalars.push(register) - 1 };
  }

  /** The next of the caller's buffers. */
  buffer(access: BufferAccess, bytes: number): Pointer {
    const register = this.register();
    this.#buffers.push({ register, access });
    return { register, bytes, into: [] };
  }

  /** A buffer in the arena. Given a loop, it keeps its contents from one iteration of that loop to the next. */
  temporary(bytes: number, loop?: OpenLoop): Pointer {
    const here = this.#commands.length;
    const temporary = { register: this.register(), bytes, first: loop ? loop.start - 1 : here, last: here };
    this.#temporaries.push(temporary);
    return { register: temporary.register, bytes, into: [temporary] };
  }

  /** Keeps a buffer live up to the next command. */
  use({ register, into }: Pointer): FrameRegister {
    for (const temporary of into) temporary.last = this.#commands.length;
    return register;
  }

  multiplyAdd(a: FrameRegister, b: FrameRegister, c: FrameRegister, to = this.register()): FrameRegister {
    this.#commands.push({ op: "multiplyAdd", to, a, b, c });
    return to;
  }

  add(a: FrameRegister, amount: number, to?: FrameRegister): FrameRegister {
    return this.multiplyAdd(a, this.constant(amount), this.constant(1), to);
  }

  move(from: FrameRegister, to?: FrameRegister): FrameRegister {
    return this.add(from, 0, to);
  }

  /** Reads a scalar: a bool if the buffer has one byte, and otherwise an int32. */
  load(from: Pointer): FrameRegister {
    const value = this.register();
    this.#commands.push({ op: "load", value, address: this.use(from), bytes: from.bytes === 1 ? 1 : 4 });
    return value;
  }

  store(to: Pointer, value: FrameRegister): void {
    this.#commands.push({ op: "store", value, address: this.use(to), bytes: to.bytes === 1 ? 1 : 4 });
  }

  copy(to: Pointer, from: Pointer): void {
    this.#commands.push({ op: "copy", to: this.use(to), from: this.use(from), bytes: this.#size(from.bytes) });
  }

  /** Registers start as 32-bit integers, so a larger number is computed. */
  #size(bytes: number): FrameRegister {
    if (bytes < 2 ** 31) return this.constant(bytes);
    const [blocks, rest] = [Math.floor(bytes / BLOCK_BYTES), bytes % BLOCK_BYTES];
    return this.multiplyAdd(this.constant(rest), this.constant(blocks), this.constant(BLOCK_BYTES));
  }

  label(): Label {
    return this.#labelCount++;
  }

  place(label: Label): void {
    this.#commands.push({ op: "label", label });
  }

  jumpIf(a: FrameRegister, is: "<" | "==", b: FrameRegister, label: Label): void {
    this.#commands.push({ op: is === "<" ? "jumpIfLess" : "jumpIfEqual", a, b, label });
  }

  jump(label: Label): void {
    this.jumpIf(ARENA, "==", ARENA, label);
  }

  unless(a: FrameRegister, is: "<" | "==", b: FrameRegister, body: () => void): void {
    const end = this.label();
    this.jumpIf(a, is, b, end);
    body();
    this.place(end);
  }

  /** The commands up to `closeLoop` repeat until one jumps to the loop's `end`. */
  openLoop(): OpenLoop {
    const [top, end, iteration] = [this.label(), this.label(), this.move(this.constant(0))];
    const start = this.#commands.length;
    this.place(top);
    return { start, iteration, top, end };
  }

  closeLoop({ start, iteration, top, end }: OpenLoop): void {
    this.move(this.constant(1), iteration);
    this.jump(top);
    // The next iteration needs again whatever this one used from outside.
    for (const temporary of this.#temporaries)
      if (temporary.first < start && temporary.last >= start) temporary.last = this.#commands.length;
    this.place(end);
    this.#hasLoops = true;
  }

  exit(): void {
    this.#commands.push({ op: "exit" });
  }

  /** Fills in a sequence's table with its buffers. The result launches one of its steps. */
  bind(sequence: KernelSequence, buffers: readonly Pointer[]): (step: number) => void {
    const table = this.#registers.length;
    for (let i = 0; i <= buffers.length; i++) this.register();
    this.move(ARENA, table);
    for (const [i, buffer] of buffers.entries()) this.move(this.use(buffer), table + 1 + i);
    this.#sharedBytes = Math.max(this.#sharedBytes, sequence.arenaBytes);
    const temporaries = buffers.filter(({ into }) => into.length > 0);
    return (index) => {
      const [step, code] = [sequence.steps[index], this.register()];
      for (const buffer of temporaries) this.use(buffer);
      this.#code.push({ register: code, kernel: step.kernel });
      this.#commands.push({ op: "launch", sequence, step: index, table, code });
      this.#work += step.work;
    };
  }

  get hasTemporaries(): boolean {
    return this.#temporaries.length > 0;
  }

  finish(): CommandList {
    this.exit();
    const body = this.#commands.splice(0);
    const temporaries = this.#temporaries.toSorted((a, b) => a.first - b.first);
    const offsets = planArena(
      temporaries.map(({ first, last }) => ({ first, last, mayReplace: [] })),
      temporaries.map(({ bytes }) => bytes),
    );
    const blocks = offsets[temporaries.length];
    const sharedBlocks = Math.ceil(this.#sharedBytes / BLOCK_BYTES);
    for (const [i, { register }] of temporaries.entries())
      this.multiplyAdd(ARENA, this.constant(sharedBlocks + offsets[i]), this.constant(BLOCK_BYTES), register);
    return {
      commands: this.#commands.concat(body),
      registers: this.#registers,
      buffers: this.#buffers,
      scalars: this.#scalars,
      code: this.#code,
      arenaBytes: (sharedBlocks + blocks) * BLOCK_BYTES,
      work: this.#work,
      hasLoops: this.#hasLoops,
      isEmpty: body.every(({ op }) => op === "label" || op === "exit"),
    };
  }
}
