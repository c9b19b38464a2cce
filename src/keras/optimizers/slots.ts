// The state that an optimizer keeps for each variable, and the names that checkpoints give it.

import type { Child } from "../../api/tracking/children.ts";
import { fromValues } from "../../core/create.ts";
import { Fill } from "../../ops/array/shapes.ts";
import { Variable } from "../../ops/state/variable.ts";

/** One kind of slot. */
export interface SlotKind {
  readonly name: string;
  /**
   * The name of the list that holds these slots in a Keras 3 checkpoint, and then their name in a Keras 2 checkpoint.
   */
  readonly savedAs: readonly string[];
  /** A number for every element, or a copy of the variable. Zero by default. */
  readonly initial?: number | "weight";
  /** The slot's shape, if it is not the variable's; `undefined` for a variable that has no such slot. */
  readonly shapeFor?: (variable: Variable) => readonly number[] | undefined;
}

/** The kinds of slot that an optimizer uses. Keras orders slots by group, then by variable, then by kind. */
export type SlotLayout = readonly (readonly SlotKind[])[];

/** The prefix of the checkpoint name for a kind of slot that Keras does not have. */
const OWN_SLOTS = "_slots_";

const kindsFor = (variable: Variable, kinds: readonly SlotKind[]): SlotKind[] =>
  kinds.filter(({ shapeFor }) => !shapeFor || shapeFor(variable));

export class OptimizerSlots {
  readonly #byVariable = new Map<Variable, Map<string, Variable>>();
  /** A function, since a subclass's options are not yet set when its base is constructed. */
  readonly #layout: () => SlotLayout;

  constructor(layout: () => SlotLayout) {
    this.#layout = layout;
  }

  /** The variables that have slots, in the order in which they were added. */
  get owners(): Variable[] {
    return [...this.#byVariable.keys()];
  }

  get all(): Variable[] {
    const { owners } = this;
    const laidOut = this.#layout().flatMap((group) =>
      owners.flatMap((owner) => kindsFor(owner, group).map(({ name }) => this.get(owner, name))),
    );
    return [...new Set([...laidOut, ...[...this.#byVariable.values()].flatMap((slots) => [...slots.values()])])];
  }

  #kind(name: string): SlotKind | undefined {
    return this.#layout()
      .flat()
      .find((kind) => kind.name === name);
  }

  /** Creates the slots of the variables that have none. Returns whether it created any. */
  create(variables: readonly Variable[]): boolean {
    const fresh = variables.filter((variable) => !this.#byVariable.has(variable));
    for (const variable of fresh) {
      this.#byVariable.set(variable, new Map());
      for (const { name } of kindsFor(variable, this.#layout().flat())) this.get(variable, name);
    }
    return fresh.length > 0;
  }

  get(variable: Variable, name: string): Variable {
    const slots = this.#byVariable.get(variable) ?? new Map<string, Variable>();
    const { initial: value = 0, shapeFor } = this.#kind(name) ?? {};
    const initial = () =>
      value === "weight"
        ? variable.read()
        : Fill({ dims: shapeFor?.(variable) ?? variable.dims, value: fromValues(value, variable.dtype) });
    const slot = slots.get(name) ?? new Variable(initial, { name: `${variable.name}/${name}`, trainable: false });
    this.#byVariable.set(variable, slots.set(name, slot));
    return slot;
  }

  savedAs(variable: Variable, savedName: string): Variable | undefined {
    if (savedName.startsWith(OWN_SLOTS)) return this.get(variable, savedName.slice(OWN_SLOTS.length));
    const kind = this.#layout()
      .flat()
      .find(({ savedAs }) => savedAs.includes(savedName));
    return kind && this.get(variable, kind.name);
  }

  /** A list for each kind, in the order of `owners`. */
  lists(): Child[] {
    const slots = [...this.#byVariable.values()];
    return [...new Set(slots.flatMap((named) => [...named.keys()]))].map((name) => [
      this.#kind(name)?.savedAs[0] ?? OWN_SLOTS + name,
      slots.map((named) => named.get(name)),
    ]);
  }
}
