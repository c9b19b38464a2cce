// Converts Keras 2's legacy optimizers to optimizers that take the same steps.

import { sqrt, square } from "../../api/math/index.ts";
import { unimplemented } from "../../core/errors.ts";
import type { Tensor } from "../../core/tensor.ts";
import { add, div, mul, sub } from "../../ops/compose.ts";
import type { Variable } from "../../ops/state/variable.ts";
import { Nadam } from "../optimizers/adam.ts";
import { RMSprop } from "../optimizers/adaptive.ts";
import { updateAverage } from "../optimizers/averages.ts";
import { squared } from "../optimizers/gradients.ts";
import { LossScaleOptimizer } from "../optimizers/loss-scale.ts";
import type { OptimizerStep } from "../optimizers/optimizer.ts";
import { isSerialized, type Serialized } from "../serialization.ts";
import { KERAS2_RULES, useKeras2Rules } from "../versions.ts";

/** Without a momentum, Keras 2's legacy RMSprop adds epsilon outside the root. */
class LegacyRMSprop extends RMSprop {
  static override readonly className: string = "RMSprop";

  protected override update(variable: Variable, gradient: Tensor, { learningRate }: OptimizerStep): void {
    let spread = updateAverage(this.slot(variable, "velocity"), squared(gradient), this.rho);
    if (this.centered)
      spread = sub(spread, square(updateAverage(this.slot(variable, "average_gradient"), gradient, this.rho)));
    variable.assignSub(div(mul(gradient, learningRate), add(sqrt(spread), this.epsilon)));
  }
}

/** Keras 2's legacy Nadam raises its momentum more slowly, by the factor `pace`. */
const legacyNadam = (pace: number) =>
  class extends Nadam {
    static override readonly className: string = "Nadam";

    protected override decayAt(count: Tensor): Tensor {
      return super.decayAt(mul(count, pace));
    }
  };

/** Keras 2 also has a fixed scale, which is `lossScaleFactor`. Before 2.4, the scale was an object of its own. */
function upgradeLossScale(saved: Serialized): unknown {
  const { dynamic, loss_scale: scale, optimizer, inner_optimizer: inner = optimizer, ...config } = saved.config;
  const {
    loss_scale_value: fixed,
    initial_loss_scale,
    increment_period,
    multiplier = 2,
  } = Object(Object(scale).config);
  if (multiplier !== 2) throw unimplemented(`A loss scale's multiplier = ${multiplier} is not supported.`);
  if ((dynamic === false || fixed) && isSerialized(inner))
    return upgradeOptimizer({
      ...inner,
      config: { ...inner.config, loss_scale_factor: fixed ?? config.initial_scale },
    });
  const scaled = LossScaleOptimizer.fromConfig({
    initial_scale: initial_loss_scale,
    dynamic_growth_steps: increment_period,
    ...config,
    inner_optimizer: upgradeOptimizer(inner),
  });
  return dynamic || scale || KERAS2_RULES in saved ? useKeras2Rules(scaled) : scaled;
}

/** Returns the config to compile with, or an optimizer if Keras 3 has no class with the same update rule. */
export function upgradeOptimizer(given: unknown): unknown {
  if (!isSerialized(given)) return given;
  const saved = { ...given, class_name: given.class_name.replace(/^Custom>/, "") };
  if (saved.class_name.includes("LossScaleOptimizer")) return upgradeLossScale(saved);
  // Only the legacy optimizers have a decay.
  const { schedule_decay, decay = schedule_decay, ...config } = { ...saved.config, ...saved[KERAS2_RULES] };
  if (typeof decay !== "number") return saved;
  if (saved.class_name === "Nadam") return useKeras2Rules(legacyNadam(decay).fromConfig(config), { decay });
  if (decay !== 0) {
    const rate = config.learning_rate ?? config.lr;
    if (typeof rate !== "number") return saved;
    const schedule = { initial_learning_rate: rate, decay_steps: 1, decay_rate: decay };
    config.learning_rate = { class_name: "InverseTimeDecay", config: schedule };
  }
  if (saved.class_name !== "RMSprop" || config.momentum) return { ...saved, config };
  return useKeras2Rules(LegacyRMSprop.fromConfig(config), { decay: 0 });
}
