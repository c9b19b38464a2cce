import { interpret } from "../compiler/interpreter/interpret.ts";
import { transferOf } from "../core/placement.ts";
import type { Computation, Device, Executable } from "./device.ts";
import { linkSchedule } from "./linker.ts";
import type { Machine } from "./machine.ts";
import { selection } from "./selection.ts";

export const interpreted = (computation: Computation): Executable => ({
  preparation: transferOf,
  run: interpret(computation.program()),
});

/** The CPU as a device, under one of its back ends. */
export class Cpu implements Device {
  static readonly #all = new Map<Machine, Cpu>();
  readonly #machine: Machine;

  private constructor(machine: Machine) {
    this.#machine = machine;
  }

  /** The CPU under the back end that runs now. */
  static get current(): Cpu {
    const { machine } = selection();
    return Cpu.#all.get(machine) ?? (Cpu.#all.set(machine, new Cpu(machine)).get(machine) as Cpu);
  }

  compile(computation: Computation): Executable {
    const schedule = computation.schedule?.(this.#machine.target).now();
    return schedule ? linkSchedule(this.#machine, schedule, computation.invariantInputs) : interpreted(computation);
  }
}
