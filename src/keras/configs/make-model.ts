// Makes a whole model from its config.

import { BaseModel } from "../base-model.ts";
import type { Layer } from "../layers/layer.ts";
import type { KerasConfig } from "../serialization.ts";
import { buildFromConfig } from "./building.ts";
import { readLayer, refuseMissingLayers } from "./read-layer.ts";
import "./read-model.ts";
import { invalidArgument } from "../../core/errors.ts";

export function makeModel(config: KerasConfig): Layer {
  refuseMissingLayers(config);
  const model = readLayer(config);
  const isModel: boolean = model instanceof BaseModel;
  if (!isModel && config.class_name !== "FeatureSpace")
    throw invalidArgument(`it holds a ${config.class_name}, which is not a model.`);
  buildFromConfig(model, config.build_config);
  return model;
}
