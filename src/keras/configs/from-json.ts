import { checkOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import { decoding } from "../../formats/damage.ts";
import type { LoadModelOptions, SavedKerasModel } from "../saving.ts";
import { withCustomObjects } from "../serialization.ts";
import { writerOf } from "../versions.ts";
import { asConfig, parseKerasJson } from "./json.ts";
import { makeModel } from "./make-model.ts";
import "./rare.ts";
import { withReadContext } from "./read-layer.ts";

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
