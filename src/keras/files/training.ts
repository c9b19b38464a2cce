// Compiles a loaded model with its saved settings.

import { messageOf } from "../../core/errors.ts";
import { withoutSecrets } from "../../core/secrets.ts";
import { asConfig } from "../configs/json.ts";
import type { ConfigWriter } from "../configs/read-layer.ts";
import type { BaseLayer } from "../layers/base-layer.ts";
import type { Model } from "../model.ts";
import { isSerialized } from "../serialization.ts";
import { getOptimizer } from "../training/identifiers.ts";

/** Predictions do not depend on compiling, so a failure here is a warning. */
export function compileAsSaved(model: BaseLayer, config: unknown, place: string): void {
  try {
    const settings = asConfig(config, "its config");
    if (Object.keys(settings).length > 0) (model as Model).compileFromConfig(settings);
  } catch (error) {
    console.warn(
      `${withoutSecrets(place)}: the model is not compiled. ${messageOf(error)} Call compile before you train it.`,
    );
  }
}

/** The settings with the optimizer wrapped, as Keras's `compile` wraps it under mixed precision. */
export function withLossScale(config: unknown, writer: ConfigWriter): unknown {
  const { optimizer } = Object(config);
  if (!optimizer || String(optimizer.class_name).includes("LossScaleOptimizer")) return config;
  const inner = isSerialized(optimizer) ? optimizer : getOptimizer(optimizer);
  const settings = { inner_optimizer: inner, ...(writer === "keras2" && { dynamic: true }) };
  return { ...Object(config), optimizer: { class_name: "LossScaleOptimizer", config: settings } };
}
