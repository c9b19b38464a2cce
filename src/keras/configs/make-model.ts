// Makes a whole model from its config.

import { checkOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import { BaseModel } from "../base-model.ts";
import type { Layer } from "../layers/layer.ts";
import type { LoadModelOptions, SavedKerasModel } from "../saving.ts";
import { type KerasConfig, withCustomObjects } from "../serialization.ts";
import { writerOf } from "../versions.ts";
import { buildFromConfig } from "./building.ts";
import { asConfig, parseKerasJson } from "./json.ts";
import { readLayer, refuseMissingLayers, withReadContext } from "./read-layer.ts";
import "./read-model.ts";
import { invalidArgument } from "../../core/errors.ts";
import { decoding } from "../../formats/damage.ts";

export function makeModel(config: KerasConfig): Layer {
  refuseMissingLayers(config);
  const model = readLayer(config);
  const isModel: boolean = model instanceof BaseModel;
  if (!isModel && config.class_name !== "FeatureSpace")
    throw invalidArgument(`it holds a ${config.class_name}, which is not a model.`);
  buildFromConfig(model, config.build_config);
  return model;
}

/** Makes a model with new weights from the text of Python's `model.to_json()`. `loadWeights` then fills it. */
export function modelFromJson<In = Tensor, Out = Tensor>(
  json: string | Uint8Array,
  options: Pick<LoadModelOptions, "customObjects"> = {},
): SavedKerasModel<In, Out> {
  const { customObjects = {} } = checkOptions("modelFromJson", options, ["customObjects"]);
  const config = decoding("modelFromJson", () => asConfig(parseKerasJson(json), "the JSON"));
  const model = withCustomObjects(customObjects, () =>
    withReadContext(() => makeModel(config), writerOf(config.keras_version)),
  );
  return model as unknown as SavedKerasModel<In, Out>;
}
