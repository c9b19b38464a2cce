import { type Child, SLOTTED_VARIABLES } from "../api/tracking/children.ts";
import { childrenChanged } from "../api/tracking/watchers.ts";
import { blank } from "../core/elements.ts";
import { invalidArgument } from "../core/errors.ts";
import type { Tensor } from "../core/tensor.ts";
import { add, densify, div, mul, sub } from "../ops/compose.ts";
import type { IndexedSlices } from "../ops/indexed-slices.ts";
import { Pow, Sqrt } from "../ops/math/exponential.ts";
import { Variable } from "../ops/state/variable.ts";
import { castTo } from "./targets.ts";

export interface OptimizerOptions {
  readonly learningRate?: number;
}

/** A gradient, and the variable that it is for. A `null` gradient leaves its variable alone. */
export type GradientAndVariable = readonly [Tensor | IndexedSlices | null, Variable];

/** What every update of one step shares, in the dtype of the variable. */
export interface OptimizerStep {
  readonly learningRate: Tensor;
  /** 1 in the first step. */
  readonly count: Tensor;
}

/** What checkpoints call each kind of slot: the list that holds them in Keras 3, and their name in Keras 2. */
type SavedSlotNames = Readonly<Record<string, readonly [list: string, older: string]>>;

/** Starts the name of the list for a kind of slot that Keras does not have. */
const OWN_SLOTS = "_slots_";

function checkRate(rate: number): number {
  if (!(rate >= 0 && rate < Number.POSITIVE_INFINITY))
    throw invalidArgument(`The learning rate must be a number that is not negative, but is ${rate}.`);
  return rate;
}

/** Changes variables by their gradients. A subclass gives the rule in `update`. */
export abstract class Optimizer {
  /** The number of steps taken. */
  readonly iterations = new Variable(0n, { name: "iteration", dtype: "int64", trainable: false });
  readonly #learningRate: Variable<"float32">;
  readonly #slots = new Map<Variable, Map<string, Variable>>();
  /** @internal */
  protected readonly savedSlotNames: SavedSlotNames = {};

  constructor(learningRate: number) {
    this.#learningRate = new Variable<"float32">(checkRate(learningRate), { name: "learning_rate", trainable: false });
  }

  /** A change takes effect in compiled steps too. */
  get learningRate(): number {
    return this.#learningRate.item();
  }

  set learningRate(rate: number) {
    this.#learningRate.assign(checkRate(rate));
  }

  /** All of the optimizer's state. */
  get variables(): Variable[] {
    return [this.iterations, this.#learningRate, ...[...this.#slots.values()].flatMap((slots) => [...slots.values()])];
  }

  /** State of the variable's shape, which starts at zero. */
  protected slot(variable: Variable, name: string): Variable {
    const slots = this.#slots.get(variable) ?? new Map<string, Variable>();
    const slot =
      slots.get(name) ??
      new Variable(blank(variable.dtype, variable.shape), { name: `${variable.name}/${name}`, trainable: false });
    this.#slots.set(variable, slots.set(name, slot));
    return slot;
  }

  protected abstract update(variable: Variable, gradient: Tensor, step: OptimizerStep): void;

  /** Takes one step. It works eagerly and inside `tf.function`. */
  applyGradients(pairs: Iterable<GradientAndVariable>): void {
    const all = [...pairs];
    const given = all.filter(([gradient]) => gradient !== null);
    if (given.length === 0)
      throw invalidArgument("No variable has a gradient. Check that the loss depends on trainable variables.");
    this.#meet(all.map(([, variable]) => variable));
    const [count, learningRate] = [add(this.iterations, 1), this.#learningRate.read()];
    for (const [gradient, variable] of given) {
      const { dtype } = variable;
      this.update(variable, densify(gradient as Tensor | IndexedSlices), {
        learningRate: castTo(learningRate, dtype),
        count: castTo(count, dtype),
      });
    }
    this.iterations.assign(count.ensureDType("int64"));
  }

  /** Fixes the order of new variables, and lets a checkpoint restore their slots before those are used. */
  #meet(variables: readonly Variable[]): void {
    const fresh = variables.filter((variable) => !this.#slots.has(variable));
    for (const variable of fresh) this.#slots.set(variable, new Map());
    if (fresh.length > 0) childrenChanged(this);
  }

  /** @internal */
  slottedVariables(): Variable[] {
    return [...this.#slots.keys()];
  }

  /** @internal */
  slotSavedAs(variable: Variable, savedName: string): Variable | undefined {
    if (savedName.startsWith(OWN_SLOTS)) return this.slot(variable, savedName.slice(OWN_SLOTS.length));
    const known = Object.entries(this.savedSlotNames).find(([, names]) => names.includes(savedName));
    return known && this.slot(variable, known[0]);
  }

  /**
   * As Keras 3 lays them out.
   * @internal
   */
  trackedChildren(): Iterable<Child> {
    const slots = [...this.#slots.values()];
    const kinds = new Set(slots.flatMap((named) => [...named.keys()]));
    const listOf = (kind: string): Child => [
      this.savedSlotNames[kind]?.[0] ?? OWN_SLOTS + kind,
      slots.map((named) => named.get(kind)),
    ];
    return [
      ["_variables", this.variables],
      [SLOTTED_VARIABLES, this.slottedVariables()],
      ["_iterations", this.iterations],
      ["_learning_rate", this.#learningRate],
      ...[...kinds].map(listOf),
      ...this.#addedVariables(),
    ];
  }

  /**
   * Slots are not among these: they are matched through their variables, whose order may differ.
   * @internal
   */
  restoredChildren(): Iterable<Child> {
    return [
      ...["_iterations", "iter"].map((name): Child => [name, this.iterations]),
      ...["_learning_rate", "learning_rate"].map((name): Child => [name, this.#learningRate]),
      ...this.#addedVariables(),
    ];
  }

  /** The state that a subclass keeps in fields. */
  #addedVariables(): Child[] {
    return Object.entries(this).filter(([, field]) => field instanceof Variable && field !== this.iterations);
  }
}

export interface SGDOptions extends OptimizerOptions {
  readonly momentum?: number;
}

/** Gradient descent. The learning rate is 0.01 by default, and the momentum 0. */
export class SGD extends Optimizer {
  readonly momentum: number;
  /** @internal */
  protected override readonly savedSlotNames: SavedSlotNames = { momentum: ["momentums", "momentum"] };

  constructor({ learningRate = 0.01, momentum = 0 }: SGDOptions = {}) {
    super(learningRate);
    this.momentum = momentum;
  }

  protected update(variable: Variable, gradient: Tensor, { learningRate }: OptimizerStep): void {
    if (this.momentum === 0) {
      variable.assignSub(mul(gradient, learningRate));
      return;
    }
    const slot = this.slot(variable, "momentum");
    const velocity = sub(mul(slot, this.momentum), mul(gradient, learningRate));
    slot.assign(velocity);
    variable.assignAdd(velocity);
  }
}

export interface AdamOptions extends OptimizerOptions {
  readonly beta1?: number;
  readonly beta2?: number;
  readonly epsilon?: number;
}

/** Adam, with Keras's defaults: a learning rate of 0.001, betas of 0.9 and 0.999, and an epsilon of 1e-7. */
export class Adam extends Optimizer {
  readonly beta1: number;
  readonly beta2: number;
  readonly epsilon: number;
  /** @internal */
  protected override readonly savedSlotNames: SavedSlotNames = {
    momentum: ["_momentums", "m"],
    velocity: ["_velocities", "v"],
  };

  constructor({ learningRate = 0.001, beta1 = 0.9, beta2 = 0.999, epsilon = 1e-7 }: AdamOptions = {}) {
    super(learningRate);
    [this.beta1, this.beta2, this.epsilon] = [beta1, beta2, epsilon];
  }

  protected update(variable: Variable, gradient: Tensor, { learningRate, count }: OptimizerStep): void {
    const track = (name: string, sample: Tensor, beta: number): Tensor => {
      const slot = this.slot(variable, name);
      const old = slot.read();
      const average = add(old, mul(sub(sample, old), 1 - beta));
      slot.assign(average);
      return average;
    };
    const momentum = track("momentum", gradient, this.beta1);
    const velocity = track("velocity", mul(gradient, gradient), this.beta2);
    const unbias = (beta: number): Tensor => sub(1, Pow({ x: beta, y: count }));
    const rate = div(mul(learningRate, Sqrt({ x: unbias(this.beta2) })), unbias(this.beta1));
    variable.assignSub(div(mul(momentum, rate), add(Sqrt({ x: velocity }), this.epsilon)));
  }
}
