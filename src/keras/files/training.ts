// How a model was compiled, and its optimizer's state, from a file.

import { messageOf } from "../../core/errors.ts";
import { withoutSecrets } from "../../core/secrets.ts";
import type { Tensor } from "../../core/tensor.ts";
import { asConfig } from "../configs/json.ts";
import type { BaseLayer } from "../layers/base-layer.ts";
import type { Model } from "../model.ts";
import { assignValues, misfit } from "./assign.ts";

/** A model answers the same without its optimizer, so what cannot be restored is a warning, as in Keras. */
export function restoreOptimizer(model: BaseLayer, values: readonly Tensor[], place: string): void {
  const { optimizer } = model as Model;
  if (!optimizer || values.length === 0) return;
  const scalars = optimizer.variables.filter(({ name }) => name === "iteration" || name === "learning_rate");
  // Before its first step, an optimizer has no slots to save.
  if (values.length <= scalars.length && values.every(({ rank }) => rank === 0)) {
    assignValues(scalars.slice(0, values.length), values);
    return;
  }
  optimizer.build(model.trainableWeights);
  const { variables } = optimizer;
  // Keras 2 keeps the learning rate in the config alone.
  const withoutRate = variables.filter((variable) => variable !== scalars[1]);
  const fitting = [variables, withoutRate].find((candidates) => !misfit(candidates, values));
  if (fitting) assignValues(fitting, values);
  else
    console.warn(
      `${withoutSecrets(place)}: the optimizer's state was not loaded, since it ${misfit(variables, values)}.`,
    );
}

export function restoreTraining(model: BaseLayer, config: unknown, values: readonly Tensor[], place: string): void {
  try {
    const settings = asConfig(config, "its config");
    if (Object.keys(settings).length === 0) return;
    (model as Model).compileFromConfig(settings);
  } catch (error) {
    console.warn(
      `${withoutSecrets(place)}: the model is not compiled. ${messageOf(error)} Call compile before you train it.`,
    );
  }
  restoreOptimizer(model, values, place);
}
