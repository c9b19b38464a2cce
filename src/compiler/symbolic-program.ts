// A program that was lowered once with symbolic sizes, and gives a concrete program or schedule for each value of them.

import { StatusError } from "../core/errors.ts";
import { Incremental, type Stepwise } from "../core/incremental.ts";
import { sizeOf } from "../core/shape.ts";
import { type Guard, SizeBinding } from "../core/size-expressions.ts";
import type { Target } from "./ir/target.ts";
import { type Program, topologicalOrder } from "./primitives.ts";
import { instantiateSchedule, type ScheduleTemplate } from "./schedule/instantiate.ts";
import { dependsOnSizes } from "./schedule/invariants.ts";
import { type Schedule, scheduleProgram, scheduleTemplate } from "./schedule/schedule.ts";
import { constant, input, make, Value } from "./value.ts";
import type { View } from "./view.ts";

/** A program for concrete shapes. Each form is made on first use. */
export interface ConcreteProgram {
  /** Its kernels for a CPU. */
  schedule(target: Target): Incremental<Schedule>;
  /** Its primitives, for a GPU. This can cost as much as lowering does, so code for the CPU should not ask. */
  program(): Program;
}

function cached(program: () => Program, schedule: (target: Target) => Incremental<Schedule>): ConcreteProgram {
  let made: Program | undefined;
  let last: { target: Target; schedule: Incremental<Schedule> } | undefined;
  return {
    schedule(target) {
      if (last?.target !== target) last = { target, schedule: schedule(target) };
      return last.schedule;
    },
    program() {
      made ??= program();
      return made;
    },
  };
}

function substitute(program: Program, binding: SizeBinding): Program {
  const viewAt = ({ shape, strides, offset }: View): View<number> => ({
    shape: binding.evaluateAll(shape),
    strides: binding.evaluateAll(strides),
    offset: binding.evaluate(offset),
  });
  const rebuild = ({ primitive, dtype, dims }: Value, sources: readonly Value[]): Value => {
    const shape = binding.evaluateAll(dims);
    switch (primitive.kind) {
      case "input":
        return input(dtype, shape);
      case "sizeConstant":
        return constant(primitive.build(binding.evaluateAll(primitive.sizes), dtype, shape));
      case "view":
        return sources[0].view(viewAt(primitive.view));
      case "assemble": {
        const places = primitive.places.map(viewAt);
        const isUsed = (_: unknown, i: number): boolean => sizeOf(places[i].shape) > 0;
        return make({ kind: "assemble", places: places.filter(isUsed) }, sources.filter(isUsed), dtype, shape);
      }
      case "checked": {
        const fail: typeof primitive.fail = (...args) => binding.run(() => primitive.fail(...args));
        return new Value({ kind: "checked", fail }, sources, dtype, shape);
      }
      default:
        return new Value(primitive, sources, dtype, shape);
    }
  };
  const rebuilt = new Map<Value, Value>();
  const find = (value: Value): Value => rebuilt.get(value) as Value;
  for (const value of topologicalOrder([...program.inputs, ...program.outputs]))
    rebuilt.set(value, rebuild(value, value.sources.map(find)));
  const { inputs, outputs, invariantInputs } = program;
  return {
    ...program,
    inputs: inputs.map(find),
    outputs: outputs.map(find),
    invariantInputs: invariantInputs?.map(find),
  };
}

/** Schedules kept for one program. Each serves a wide range of sizes. */
const MAX_TEMPLATES = 16;

interface GuardedTemplate {
  readonly target: Target;
  readonly guards: readonly Guard[];
  readonly template: ScheduleTemplate;
}

/** Most of the scheduler's choices go by the example, unguarded. They are made again once a symbol is this far from it. */
const RETUNING_FACTOR = 16;

export class SymbolicProgram {
  readonly #program: Program;
  /** Set if no size of the program is symbolic. */
  readonly concrete: ConcreteProgram | undefined;
  /** The newest comes first. */
  #templates: GuardedTemplate[] = [];

  /** Without `hasSymbols` the program is taken to be concrete. */
  constructor(program: Program, hasSymbols: boolean) {
    this.#program = program;
    const isConcrete = !hasSymbols || !topologicalOrder([...program.inputs, ...program.outputs]).some(dependsOnSizes);
    this.concrete = isConcrete
      ? cached(
          () => program,
          (target) => scheduleProgram(program, target),
        )
      : undefined;
  }

  /** The binding must satisfy the guards that lowering recorded. */
  at(binding: SizeBinding): ConcreteProgram {
    return (
      this.concrete ??
      cached(
        () => substitute(this.#program, binding),
        (target) => this.#scheduleAt(binding, target),
      )
    );
  }

  #scheduleAt(binding: SizeBinding, target: Target): Incremental<Schedule> {
    const known = this.#templates.find((kept) => kept.target === target && binding.satisfies(kept.guards));
    if (known) return Incremental.of(instantiateSchedule(known.template, binding));
    return new Incremental("schedule", () => this.#scheduleAnew(binding, target));
  }

  *#scheduleAnew({ space, symbols }: SizeBinding, target: Target): Stepwise<Schedule> {
    const example = new SizeBinding(space, symbols);
    for (const [position, value] of symbols.entries())
      example.guards.push({
        size: space.symbol(position),
        low: value / RETUNING_FACTOR,
        high: Math.max(value, 32) * RETUNING_FACTOR,
      });
    let template: ScheduleTemplate;
    try {
      template = yield* example.runStepwise(scheduleTemplate(this.#program, target));
    } catch (error) {
      // A kernel's layout is accepted only if it is provably right at every size. With plain numbers it can be checked.
      if (!(error instanceof StatusError)) throw error;
      return instantiateSchedule(yield* scheduleTemplate(substitute(this.#program, example), target));
    }
    this.#templates = [
      { target, guards: example.mergedGuards(), template },
      ...this.#templates.slice(0, MAX_TEMPLATES - 1),
    ];
    return instantiateSchedule(template, example);
  }
}
