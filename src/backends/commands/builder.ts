// Builds a command list, and gives its temporary buffers their places in the arena.

import { BLOCK_BYTES } from "../../compiler/ir/builder.ts";
import { planArena } from "../../compiler/schedule/memory.ts";
import type { KernelSequence } from "../../compiler/schedule/schedule.ts";
import { ARENA, type BufferAccess, type Cell, type Command, type CommandList, type Label } from "./list.ts";

/** A buffer in the arena. It is live from its `first` command to its `last`. */
interface Temporary {
  readonly cell: Cell;
  readonly bytes: number;
  readonly first: number;
  last: number;
}

/** A cell that holds the address of a buffer. */
export interface Pointer {
  readonly cell: Cell;
  readonly bytes: number;
  /** The temporaries that it may point into. Using the pointer keeps them live. */
  readonly into: readonly Temporary[];
}

/** A loop that is being built. */
export interface OpenLoop {
  readonly start: number;
  /** Holds 0 in the first iteration. */
  readonly iteration: Cell;
  readonly top: Label;
  readonly end: Label;
}

export class CommandListBuilder {
  readonly #commands: Command[] = [];
  readonly #cells: number[] = [0];
  readonly #constants = new Map<number, Cell>();
  readonly #buffers: CommandList["buffers"][number][] = [];
  readonly #scalars: Cell[] = [];
  readonly #code: CommandList["code"][number][] = [];
  readonly #temporaries: Temporary[] = [];
  /** Sequences run one after another, so their own intermediates all lie at the start of the arena. */
  #sharedBytes = 0;
  #labelCount = 0;
  #work = 0;
  #hasLoops = false;

  cell(initial = 0): Cell {
    return this.#cells.push(initial) - 1;
  }

  /** A cell that nothing writes. */
  constant(value: number): Cell {
    if (!this.#constants.has(value)) this.#constants.set(value, this.cell(value));
    return this.#constants.get(value) as Cell;
  }

  /** The next of the caller's scalars: its cell, and its index among them. */
  scalar(): { cell: Cell; index: number } {
    const cell = this.cell();
    return { cell, index: this.#scalars.push(cell) - 1 };
  }

  /** The next of the caller's buffers. */
  buffer(access: BufferAccess, bytes: number): Pointer {
    const cell = this.cell();
    this.#buffers.push({ cell, access });
    return { cell, bytes, into: [] };
  }

  /** A buffer in the arena. Given a loop, it keeps its contents from one iteration of that loop to the next. */
  temporary(bytes: number, loop?: OpenLoop): Pointer {
    const here = this.#commands.length;
    const temporary = { cell: this.cell(), bytes, first: loop ? loop.start - 1 : here, last: here };
    this.#temporaries.push(temporary);
    return { cell: temporary.cell, bytes, into: [temporary] };
  }

  /** Keeps a buffer live up to the next command. */
  use({ cell, into }: Pointer): Cell {
    for (const temporary of into) temporary.last = this.#commands.length;
    return cell;
  }

  multiplyAdd(a: Cell, b: Cell, c: Cell, to = this.cell()): Cell {
    this.#commands.push({ op: "multiplyAdd", to, a, b, c });
    return to;
  }

  add(a: Cell, amount: number, to?: Cell): Cell {
    return this.multiplyAdd(a, this.constant(amount), this.constant(1), to);
  }

  move(from: Cell, to?: Cell): Cell {
    return this.add(from, 0, to);
  }

  /** Reads a scalar: a bool if the buffer has one byte, and otherwise an int32. */
  load(from: Pointer): Cell {
    const value = this.cell();
    this.#commands.push({ op: "load", value, address: this.use(from), bytes: from.bytes === 1 ? 1 : 4 });
    return value;
  }

  store(to: Pointer, value: Cell): void {
    this.#commands.push({ op: "store", value, address: this.use(to), bytes: to.bytes === 1 ? 1 : 4 });
  }

  copy(to: Pointer, from: Pointer): void {
    this.#commands.push({ op: "copy", to: this.use(to), from: this.use(from), bytes: this.#size(from.bytes) });
  }

  /** Cells start as 32-bit integers, so a larger number is computed. */
  #size(bytes: number): Cell {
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

  jumpIf(a: Cell, is: "<" | "==", b: Cell, label: Label): void {
    this.#commands.push({ op: is === "<" ? "jumpIfLess" : "jumpIfEqual", a, b, label });
  }

  jump(label: Label): void {
    this.jumpIf(ARENA, "==", ARENA, label);
  }

  unless(a: Cell, is: "<" | "==", b: Cell, body: () => void): void {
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
    const table = this.#cells.length;
    for (let i = 0; i <= buffers.length; i++) this.cell();
    this.move(ARENA, table);
    for (const [i, buffer] of buffers.entries()) this.move(this.use(buffer), table + 1 + i);
    this.#sharedBytes = Math.max(this.#sharedBytes, sequence.arenaBytes);
    const temporaries = buffers.filter(({ into }) => into.length > 0);
    return (index) => {
      const [step, code] = [sequence.steps[index], this.cell()];
      for (const buffer of temporaries) this.use(buffer);
      this.#code.push({ cell: code, kernel: step.kernel });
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
    for (const [i, { cell }] of temporaries.entries())
      this.multiplyAdd(ARENA, this.constant(sharedBlocks + offsets[i]), this.constant(BLOCK_BYTES), cell);
    return {
      commands: this.#commands.concat(body),
      cells: this.#cells,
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
