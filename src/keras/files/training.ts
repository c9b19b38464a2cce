// Compiles a loaded model with its saved settings.

import { messageOf } from "../../core/errors.ts";
import { withoutSecrets } from "../../core/secrets.ts";
import { asConfig } from "../configs/json.ts";
import type { BaseLayer } from "../layers/base-layer.ts";
import type { Model } from "../model.ts";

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
