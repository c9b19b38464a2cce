import type { Tensor } from "../../core/tensor.ts";
import { mul, sub } from "../../ops/compose.ts";
import type { IndexedSlices } from "../../ops/indexed-slices.ts";
import type { Variable } from "../../ops/state/variable.ts";
import { checkFraction } from "../ranges.ts";
import type { Schema } from "../serialization.ts";
import { Optimizer, type OptimizerStep } from "./optimizer.ts";
import type { OptimizerOptions } from "./options.ts";
import type { SlotLayout } from "./slots.ts";

export interface SGDOptions extends OptimizerOptions {
  readonly momentum?: number;
  /** Whether the step looks ahead along the momentum. */
  readonly nesterov?: boolean;
}

/** Gradient descent. The learning rate is 0.01 by default, and the momentum 0. */
export class SGD extends Optimizer {
  static override readonly className: string = "SGD";
  /** @internal */
  static override readonly schema: Schema = { defaults: { momentum: 0, nesterov: false } };
  readonly momentum: number;
  readonly #nesterov: boolean;

  constructor(options: SGDOptions = {}) {
    super(options.learningRate ?? 0.01, options);
    this.momentum = checkFraction(options.momentum ?? 0, "momentum");
    this.#nesterov = options.nesterov ?? false;
  }

  /** @internal */
  protected override slotLayout(): SlotLayout {
    return this.momentum === 0 ? [] : [[{ name: "momentum", savedAs: ["momentums", "momentum"] }]];
  }

  protected update(variable: Variable, gradient: Tensor, { learningRate }: OptimizerStep): void {
    const descent = mul(gradient, learningRate);
    if (this.momentum === 0) {
      variable.assignSub(descent);
      return;
    }
    const advance = (velocity: Tensor): Tensor => sub(mul(velocity, this.momentum), descent);
    const velocity = this.slot(variable, "momentum");
    velocity.assign(advance(velocity));
    variable.assignAdd(this.#nesterov ? advance(velocity) : velocity);
  }

  /** @internal */
  protected override updateRows(variable: Variable, { indices, values }: IndexedSlices, step: OptimizerStep): boolean {
    if (this.momentum !== 0 || this.update !== SGD.prototype.update) return false;
    variable.scatterSub({ indices, values: mul(values, step.learningRate) });
    return true;
  }
}
