// A command list: the kernels of a plan and the control flow between them, in the form that a CPU back end runs.
// Commands work on registers: pointer-sized words in the run's frame, which hold addresses and integers.

import type { Kernel } from "../../compiler/ir/instructions.ts";
import { describeStep } from "../../compiler/schedule/describe.ts";
import type { KernelSequence, ScheduledKernel } from "../../compiler/schedule/schedule.ts";
import { internal } from "../../core/errors.ts";

/** The index of a register. */
export type FrameRegister = number;

/** A place that commands jump to. */
export type Label = number;

export interface LaunchCommand {
  readonly op: "launch";
  readonly sequence: KernelSequence;
  /** The index of one of its steps. */
  readonly step: number;
  /** The first of the registers that hold the addresses of the sequence's arena and buffers. */
  readonly table: FrameRegister;
  /** The register that holds the address of the kernel's code. */
  readonly code: FrameRegister;
}

export const stepOf = ({ sequence, step }: LaunchCommand): ScheduledKernel => sequence.steps[step];

export type Command =
  | LaunchCommand
  /** `to = a + b * c`. With constant registers for `b` and `c`, it also moves and adds. */
  | {
      readonly op: "multiplyAdd";
      readonly to: FrameRegister;
      readonly a: FrameRegister;
      readonly b: FrameRegister;
      readonly c: FrameRegister;
    }
  /** Moves a bool or an int32 between a register and memory. */
  | {
      readonly op: "load" | "store";
      readonly value: FrameRegister;
      readonly address: FrameRegister;
      readonly bytes: 1 | 4;
    }
  /** Copies between buffers that do not overlap. `to` and `from` hold their addresses. */
  | { readonly op: "copy"; readonly to: FrameRegister; readonly from: FrameRegister; readonly bytes: FrameRegister }
  | {
      readonly op: "jumpIfLess" | "jumpIfEqual";
      readonly a: FrameRegister;
      readonly b: FrameRegister;
      readonly label: Label;
    }
  | { readonly op: "label"; readonly label: Label }
  | { readonly op: "exit" };

/** How a run uses a buffer of the caller's. An invariant one is read, and tends to come again, as weights do. */
export type BufferAccess = "read" | "invariant" | "write" | "readWrite";

/** This register holds the address of the run's arena. */
export const ARENA: FrameRegister = 0;

export interface CommandList {
  readonly commands: readonly Command[];
  /** What each register holds at the start, unless it is one of those below. */
  readonly registers: readonly number[];
  /** The registers that get the addresses of the caller's buffers. */
  readonly buffers: readonly { readonly register: FrameRegister; readonly access: BufferAccess }[];
  /** The registers that the caller sets before a run, and reads after it. They hold int32 values. */
  readonly scalars: readonly FrameRegister[];
  readonly code: readonly { readonly register: FrameRegister; readonly kernel: Kernel }[];
  readonly arenaBytes: number;
  /** The cycles that it takes to launch each kernel once, roughly. */
  readonly work: number;
  /** Whether it jumps backwards, so that `work` says little about how long a run takes. */
  readonly hasLoops: boolean;
  /** Whether it does nothing, as for a reshape. */
  readonly isEmpty: boolean;
}

function printCommand(command: Command): string {
  switch (command.op) {
    case "launch":
      return `launch @${command.table} ${describeStep(command.sequence, stepOf(command))}`;
    case "multiplyAdd":
      return `@${command.to} = @${command.a} + @${command.b} * @${command.c}`;
    case "load":
    case "store":
      return `${command.op} @${command.value}, ${command.bytes} bytes at @${command.address}`;
    case "copy":
      return `copy @${command.bytes} bytes from @${command.from} to @${command.to}`;
    case "jumpIfLess":
    case "jumpIfEqual":
      return `if @${command.a} ${command.op === "jumpIfLess" ? "<" : "=="} @${command.b} go to L${command.label}`;
    case "label":
      return `L${command.label}:`;
    case "exit":
      return "exit";
  }
}

/** A line for each command. `@3` is register 3. */
export const printCommandList = ({ commands }: CommandList): string => commands.map(printCommand).join("\n");

/** Checks what the walker takes on trust: that registers exist, that labels are placed once, and that the list ends. */
export function verifyCommandList({ commands, registers }: CommandList): void {
  const labels = commands.flatMap((command) => (command.op === "label" ? command.label : []));
  if (new Set(labels).size !== labels.length) throw internal("A command list places a label twice.");
  if (commands.at(-1)?.op !== "exit") throw internal("A command list does not end with an exit.");
  for (const command of commands) {
    const { label, step: _, ...fields } = command as Command & { readonly label?: Label; readonly step?: number };
    const isBad = (value: unknown): boolean => typeof value === "number" && registers[value] === undefined;
    if ((label !== undefined && !labels.includes(label)) || Object.values(fields).some(isBad))
      throw internal(`The command "${printCommand(command)}" names a register or a label that does not exist.`);
  }
}
