// Register allocation. Values used in the deepest loops choose first, and the rest live on the stack.

import {
  ARGUMENT_COUNT,
  type Block,
  type Instruction,
  type Kernel,
  operandsOf,
  type Register,
  resultOf,
} from "./instructions.ts";

/** A set of hardware registers that can stand in for one another. Register kinds may share one. */
export interface RegisterFile {
  /** Their numbers, in order of preference. */
  readonly available: readonly number[];
  /** Those that a call leaves as they were. */
  readonly preserved: readonly number[];
}

/** What an instruction set asks of the allocator. */
export interface Constraints {
  /** Whether constants need registers. If not, instructions read them from memory, and they get none. */
  readonly loadsConstants?: boolean;
  /** The operand that the instruction overwrites. Its result takes that register if it can, which saves a copy. */
  tiedOperand?(instruction: Instruction): Register | undefined;
}

interface Interval {
  readonly id: number;
  readonly start: number;
  end: number;
  /** The deepest nesting of loops in which it is used. */
  depth: number;
  tiedTo?: Register;
}

function liveIntervals(
  { body, registers }: Kernel,
  { loadsConstants, tiedOperand }: Constraints,
): { intervals: Interval[]; calls: number[]; length: number } {
  const intervals = registers.slice(0, ARGUMENT_COUNT).map(({ id }): Interval => ({ id, start: 0, end: 1, depth: 0 }));
  const byId: (Interval | "constant" | undefined)[] = registers.map(({ id }) => intervals[id]);
  const calls: number[] = [];
  /** The loops around the current instruction, the outermost first. */
  const loops: { readonly start: number; readonly carried: Interval[] }[] = [];
  let position = 0;

  // This runs before V8 has optimised anything, for every operand of a model's kernels, so it makes few objects.
  const touch = ({ id }: Register, end: number, depth: number): void => {
    byId[id] ??= intervals[intervals.push({ id, start: position, end: position + 1, depth }) - 1];
    const interval = byId[id];
    if (interval === "constant") return;
    if (interval.end < end) interval.end = end;
    if (interval.depth < depth) interval.depth = depth;
    // What was set before a loop and is used in it must last through every iteration.
    let outermost = 0;
    while (outermost < loops.length && loops[outermost].start <= interval.start) outermost++;
    if (outermost < loops.length) loops[outermost].carried.push(interval);
  };

  const visit = (block: Block): void => {
    for (let i = 0; i < block.length; i++) {
      const instruction = block[i];
      const { op } = instruction;
      position++;
      if (op === "constant" && !loadsConstants) byId[instruction.to.id] = "constant";
      if (op === "call") calls.push(position);
      if (op === "loop") loops.push({ start: position, carried: [] });
      // A last read frees the register for the same instruction's result. A write holds it.
      const operands = operandsOf(instruction);
      for (let j = 0; j < operands.length; j++) touch(operands[j], position, loops.length);
      const result = resultOf(instruction);
      if (result) touch(result, position + 1, loops.length);
      if (result && tiedOperand) (byId[result.id] as Interval).tiedTo ??= tiedOperand(instruction);
      if (op === "loop" || op === "if") visit(instruction.body);
      if (op === "if") visit(instruction.otherwise);
      if (op !== "loop") continue;
      position++;
      for (const interval of loops.pop()?.carried ?? []) interval.end = position;
    }
  };
  visit(body);
  return { intervals, calls, length: position + 2 };
}

const GROUP_SIZE = 32;

/** Up to 32 registers of a file. `busy` has a bit for each of them at each position in the kernel. */
interface Group {
  readonly numbers: readonly number[];
  readonly busy: Int32Array;
}

function groupsOf({ available, preserved }: RegisterFile, calls: readonly number[], length: number): Group[] {
  return Array.from({ length: Math.ceil(available.length / GROUP_SIZE) }, (_, group) => {
    const numbers = available.slice(group * GROUP_SIZE, (group + 1) * GROUP_SIZE);
    const clobbered = numbers.reduce((bits, number, i) => (preserved.includes(number) ? bits : bits | (1 << i)), 0);
    const busy = new Int32Array(length);
    for (const position of calls) busy[position] = clobbered;
    return { numbers, busy };
  });
}

/** Takes a register that is free throughout the interval, if there is one: the preferred one, or else the first. */
function claim(groups: readonly Group[], { start, end }: Interval, preferred?: number): number | undefined {
  for (const { numbers, busy } of groups) {
    let taken = 0;
    for (let i = start; i < end; i++) taken |= busy[i];
    const wanted = preferred === undefined ? -1 : numbers.indexOf(preferred);
    const free = wanted >= 0 && !(taken & (1 << wanted)) ? wanted : numbers.findIndex((_, i) => !(taken & (1 << i)));
    if (free < 0) continue;
    for (let i = start; i < end; i++) busy[i] |= 1 << free;
    return numbers[free];
  }
  return undefined;
}

/** The hardware register of each virtual one that gets any, by its id. */
export function allocateRegisters(
  kernel: Kernel,
  files: Readonly<Record<Register["kind"], RegisterFile>>,
  constraints: Constraints = {},
): (number | undefined)[] {
  const { intervals, calls, length } = liveIntervals(kernel, constraints);
  const groups = new Map(Object.values(files).map((file) => [file, groupsOf(file, calls, length)]));
  const assigned = new Array<number | undefined>(kernel.registers.length).fill(undefined);
  for (const interval of intervals.sort((a, b) => b.depth - a.depth || a.start - b.start))
    assigned[interval.id] = claim(
      groups.get(files[kernel.registers[interval.id].kind]) as Group[],
      interval,
      interval.tiedTo && assigned[interval.tiedTo.id],
    );
  return assigned;
}
