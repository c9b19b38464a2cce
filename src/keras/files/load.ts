// Reads models from Keras's files.

import { makeModel } from "../configs/make-model.ts";
import { restoreOptimizers } from "./load-weights.ts";
import "../configs/read-model.ts";
import { blame, invalidArgument, StatusError } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import { damageAt } from "../../formats/damage.ts";
import { type PathLike, toPath } from "../../io/files.ts";
import { needsRareLayers, withReadContext } from "../configs/read-layer.ts";
import { withoutInitializers } from "../layers/base-layer.ts";
import type { Layer } from "../layers/layer.ts";
import { QuantizableLayer } from "../layers/quantizable.ts";
import type { LoadModelOptions } from "../saving.ts";
import { withCustomObjects } from "../serialization.ts";
import { assignWeights } from "./assign.ts";
import { openKerasFile } from "./open.ts";
import { compileAsSaved, withLossScale } from "./training.ts";

export async function loadModel(location: PathLike, options: LoadModelOptions): Promise<Layer> {
  checkOptions("loadModel", options, ["customObjects", "compile", "onProgress", "signal"]);
  const { customObjects = {}, compile = true, signal } = options;
  const path = toPath(location);
  const { model: config, training, writer, weights } = await openKerasFile(path, signal);
  if (!config)
    throw invalidArgument(
      `${path} holds only weights, and no model. Make the model and call model.loadWeights(path), or give a file from model.save.`,
    );
  if (config.class_name === "FeatureSpace" && !customObjects.FeatureSpace)
    throw invalidArgument(`${path} holds a FeatureSpace, and no model. Open it with tf.keras.utils.FeatureSpace.load.`);
  if (withReadContext(() => needsRareLayers(config), writer)) await import("../configs/rare.ts");
  return withCustomObjects(customObjects, () => {
    try {
      return withReadContext(({ compileConfigs }) => {
        const model = withoutInitializers(() => makeModel(config));
        for (const { layer, values } of weights.pair(model))
          if (layer instanceof QuantizableLayer) layer.prepareFor(values);
        assignWeights(weights.pair(model));
        if (training) compileConfigs.set(model, training);
        const scaled = compile && compileConfigs.size > 0 ? weights.scaledModels?.(model) : undefined;
        if (compile)
          for (const [each, settings] of compileConfigs)
            compileAsSaved(each, scaled?.includes(each) ? withLossScale(settings, writer) : settings, path);
        restoreOptimizers(model, weights, path);
        return model;
      }, writer);
    } catch (error) {
      // A missing package or class keeps its status code. Any other error means that the config is invalid.
      throw error instanceof StatusError && error.code === "FAILED_PRECONDITION"
        ? blame(error, path)
        : damageAt(path, error);
    }
  });
}
