// Loads a model for further training: compiled with its saved settings, and with the state of its optimizers.

import "../training/register.ts";
import { messageOf } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import { withoutSecrets } from "../../core/secrets.ts";
import { type PathLike, toPath } from "../../io/files.ts";
import { asConfig } from "../configs/json.ts";
import type { ConfigWriter } from "../configs/read-layer.ts";
import type { BaseLayer } from "../layers/base-layer.ts";
import type { Layer } from "../layers/layer.ts";
import type { Model } from "../model.ts";
import type { LoadModelOptions } from "../saving.ts";
import { isSerialized } from "../serialization.ts";
import { getOptimizer } from "../training/identifiers.ts";
import { readModelFile } from "./load.ts";
import { restoreOptimizers } from "./load-weights.ts";

/** Predictions do not depend on compiling, so a failure here is a warning. */
function compileAsSaved(model: BaseLayer, config: unknown, place: string): void {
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
function withLossScale(config: unknown, writer: ConfigWriter): unknown {
  const { optimizer } = Object(config);
  if (!optimizer || String(optimizer.class_name).includes("LossScaleOptimizer")) return config;
  const inner = isSerialized(optimizer) ? optimizer : getOptimizer(optimizer);
  const settings = { inner_optimizer: inner, ...(writer === "keras2" && { dynamic: true }) };
  return { ...Object(config), optimizer: { class_name: "LossScaleOptimizer", config: settings } };
}

export async function loadModel(location: PathLike, options: LoadModelOptions): Promise<Layer> {
  const { compile = true } = checkOptions("loadModel", options, ["customObjects", "compile", "onProgress", "signal"]);
  const path = toPath(location);
  return readModelFile(path, options, (model, { training, writer, weights }, compileConfigs) => {
    if (training) compileConfigs.set(model, training);
    const scaled = compile && compileConfigs.size > 0 ? weights.scaledModels?.(model) : undefined;
    if (compile)
      for (const [each, settings] of compileConfigs)
        compileAsSaved(each, scaled?.includes(each) ? withLossScale(settings, writer) : settings, path);
    restoreOptimizers(model, weights, path);
  });
}
