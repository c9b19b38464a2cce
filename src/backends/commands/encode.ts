// Encodes a command list as the 32-bit words that the walker reads: first the registers, then the kernels' parameters, and
// then the commands. These words are a run's frame. They refer to one another by byte offsets from its start.

import type { KernelSequence } from "../../compiler/schedule/schedule.ts";
import { roundUp } from "../../core/shape.ts";
import { type Command, type CommandList, type LaunchCommand, stepOf } from "./list.ts";

export const OPCODES = {
  launch: 0,
  multiplyAdd: 1,
  jumpIfEqual: 2,
  jumpIfLess: 3,
  load: 4,
  store: 5,
  copy: 6,
  exit: 7,
} as const;

/** The words of a launch, after its opcode. Every other command has up to four operands. */
export const LAUNCH_FIELDS = ["code", "parameters", "table", "firstUnit", "units", "tasks", "inOrder", "cost"] as const;
export const [LAUNCH_WORDS, COMMAND_WORDS] = [1 + LAUNCH_FIELDS.length, 5];

/** The walker counts cycles in these, so that they fit 32 bits. */
export const CYCLES_PER_COST = 64;
const MAX_COST = 2 ** 30;

/** In cycles. Sharing a kernel among threads costs a microsecond or two. */
export const WORTH_SHARING = 12_000;
/** A longer kernel is cut into tasks even on one thread, since WebAssembly changes to optimised code only between calls. */
export const LONG_KERNEL_WORK = 500_000;
/** A kernel can use one thread for each of these. */
const WORK_PER_THREAD = 100_000;
const TASK_WORK = 12_000;
const TASKS_PER_THREAD = 24;
/** The other threads wait for about half of the last task, so a long kernel gets more. The pool counts them in 15 bits. */
const [LONG_TASK_WORK, MAX_TASKS] = [1_000_000, 2 ** 14];

function taskCount(units: number, work: number, threads: number): number {
  if (work < (threads > 1 ? WORTH_SHARING : LONG_KERNEL_WORK)) return 1;
  const most = Math.min(MAX_TASKS, Math.max(TASKS_PER_THREAD * threads, Math.ceil(work / LONG_TASK_WORK)));
  return Math.min(units, most, 2 * Math.ceil(work / TASK_WORK));
}

export interface EncodedList {
  readonly threads: number;
  readonly sliceWork: number;
  readonly words: Int32Array;
  /** The offset of the first command. */
  readonly start: number;
  /** Each launch, with the offset at which it ends. A long kernel has several. */
  readonly launches: readonly { readonly command: LaunchCommand; readonly end: number; readonly isFirst: boolean }[];
  /** The most work that one kernel has. */
  readonly longestKernel: number;
  /** The work of the kernels that are worth sharing, and the most threads that one of them can use. */
  readonly sharedWork: number;
  readonly usefulThreads: number;
  readonly hasLoops: boolean;
  /** Which of the machine's placements of code the registers refer to. */
  codeVersion?: number;
}

/** A run can pause only between commands, so a kernel with more than `sliceWork` for each thread gets several. */
export function encode(list: CommandList, pointerBytes: number, threads: number, sliceWork: number): EncodedList {
  const parameters = new Map<KernelSequence, number>();
  let headLength = (list.registers.length * pointerBytes) / 4;
  for (const command of list.commands) {
    if (command.op !== "launch" || parameters.has(command.sequence)) continue;
    parameters.set(command.sequence, headLength);
    headLength += command.sequence.parameters.length;
  }

  const start = 4 * headLength;
  /** The words of the commands. */
  const words: number[] = [];
  const launches: EncodedList["launches"][number][] = [];
  const [labels, jumps] = [[] as number[], [] as number[]];
  let [longestKernel, sharedWork, usefulThreads] = [0, 0, 1];
  const encodeLaunch = (command: LaunchCommand): void => {
    const { units, work, inOrder, parameterOffset } = stepOf(command);
    const perSlice = threads * Math.ceil((units * sliceWork) / Math.max(work, sliceWork));
    for (let first = 0; first < units; first += perSlice) {
      const count = Math.min(perSlice, units - first);
      const share = (work * count) / units;
      words.push(OPCODES.launch, command.code * pointerBytes);
      words.push(4 * ((parameters.get(command.sequence) as number) + parameterOffset), command.table * pointerBytes);
      words.push(first, count, taskCount(count, share, threads), inOrder ? 1 : 0);
      words.push(Math.min(MAX_COST, 1 + Math.floor(share / CYCLES_PER_COST)));
      launches.push({ command, end: start + 4 * words.length, isFirst: first === 0 });
    }
    longestKernel = Math.max(longestKernel, work);
    if (work < WORTH_SHARING || units < 2) return;
    sharedWork += work;
    usefulThreads = Math.max(usefulThreads, 2, Math.min(units, Math.floor(work / WORK_PER_THREAD)));
  };
  const push = ({ op }: Exclude<Command, { op: "label" }>, a: number, b: number, c: number, d: number): void =>
    void words.push(OPCODES[op], a * pointerBytes, b * pointerBytes, c * pointerBytes, d);

  for (const command of list.commands) {
    switch (command.op) {
      case "launch":
        encodeLaunch(command);
        break;
      case "multiplyAdd":
        push(command, command.to, command.a, command.b, command.c * pointerBytes);
        break;
      case "load":
      case "store":
        push(command, command.value, command.address, 0, command.bytes);
        break;
      case "copy":
        push(command, command.to, command.from, command.bytes, 0);
        break;
      case "jumpIfLess":
      case "jumpIfEqual":
        push(command, command.a, command.b, 0, command.label);
        jumps.push(words.length - 1);
        break;
      case "label":
        labels[command.label] = start + 4 * words.length;
        break;
      case "exit":
        push(command, 0, 0, 0, 0);
    }
  }
  for (const at of jumps) words[at] = labels[words[at]];

  const padded = new Int32Array(roundUp(headLength + words.length, 16));
  for (let register = 0; register < list.registers.length; register++) {
    padded[(register * pointerBytes) / 4] = list.registers[register];
    if (pointerBytes === 8) padded[2 * register + 1] = list.registers[register] >> 31;
  }
  for (const [sequence, offset] of parameters) padded.set(sequence.parameters, offset);
  padded.set(words, headLength);
  const { hasLoops } = list;
  return { threads, sliceWork, words: padded, start, launches, longestKernel, sharedWork, usefulThreads, hasLoops };
}
