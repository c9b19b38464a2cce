// Register allocation. Values used in the deepest loops choose first, and the rest live on the stack.

import {
  ARGUMENT_COUNT,
  type Instruction,
  type Kernel,
  type Register,
  registersOf,
} from "../../compiler/ir/instructions.ts";

interface Interval {
  readonly register: Register;
  readonly start: number;
  end: number;
  /** The deepest nesting of loops in which it is used. */
  depth: number;
}

/** Constants have no interval, since they are read from memory. */
function liveIntervals({ body, registers }: Kernel): { intervals: Interval[]; length: number } {
  const intervals = new Map<Register, Interval>(
    registers.slice(0, ARGUMENT_COUNT).map((register) => [register, { register, start: 0, end: 1, depth: 0 }]),
  );
  const constants = new Set<Register>();
  let position = 0;

  const visit = (block: readonly Instruction[], depth: number, touched: Set<Interval>): void => {
    for (const instruction of block) {
      const start = ++position;
      if (instruction.op === "constant") constants.add(instruction.to);
      const isLoop = instruction.op === "while";
      const inside = isLoop ? new Set<Interval>() : touched;
      for (const register of registersOf(instruction).filter((used) => !constants.has(used))) {
        const interval = intervals.get(register) ?? { register, start, end: start + 1, depth };
        intervals.set(register, interval);
        // A last read frees the register for the same instruction's result. A write holds it.
        interval.end = Math.max(interval.end, "to" in instruction && instruction.to === register ? start + 1 : start);
        interval.depth = Math.max(interval.depth, isLoop ? depth + 1 : depth);
        inside.add(interval);
      }
      if ("body" in instruction) visit(instruction.body, isLoop ? depth + 1 : depth, inside);
      if (!isLoop) continue;
      position++;
      // What was set before a loop and is used in it must last through every turn.
      for (const interval of inside) {
        if (interval.start < start) interval.end = position;
        touched.add(interval);
      }
    }
  };
  visit(body, 0, new Set());
  return { intervals: [...intervals.values()], length: position + 2 };
}

/** The hardware register of each virtual one that gets any. */
export function allocateRegisters(
  kernel: Kernel,
  available: Readonly<Record<Register["kind"], readonly number[]>>,
): Map<Register, number> {
  const { intervals, length } = liveIntervals(kernel);
  const busy = { int: new Uint16Array(length), vec: new Uint16Array(length) };
  const assigned = new Map<Register, number>();
  for (const { register, start, end } of intervals.sort((a, b) => b.depth - a.depth || a.start - b.start)) {
    const span = busy[register.kind].subarray(start, end);
    let taken = 0;
    for (let i = 0; i < span.length; i++) taken |= span[i];
    const free = available[register.kind].find((number) => !(taken & (1 << number)));
    if (free === undefined) continue;
    for (let i = 0; i < span.length; i++) span[i] |= 1 << free;
    assigned.set(register, free);
  }
  return assigned;
}
