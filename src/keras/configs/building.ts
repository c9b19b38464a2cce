// Calls a subclassed model with the shapes and dtypes in its file, so that it creates its weights.

import { checkDType } from "../../core/dtypes.ts";
import { mapLeaves } from "../../core/nest.ts";
import type { Shape } from "../../core/shape.ts";
import { TensorSpec } from "../../graph/tensor-spec.ts";
import { KerasTensor } from "../input.ts";
import type { Layer } from "../layers/layer.ts";
import { Sequential } from "../sequential.ts";
import { rewrite } from "./json.ts";

const isShape = (value: unknown): value is (number | null)[] =>
  Array.isArray(value) && value.every((size) => size === null || typeof size === "number");

export function buildFromConfig(model: Layer, buildConfig: unknown): void {
  const { input_shape, shapes_dict = {}, input_dtypes = [] } = Object(buildConfig);
  const shapes = input_shape ?? Object.values(shapes_dict)[0];
  if (model.built || !shapes) return;
  const specs = rewrite(shapes, (value) => (isShape(value) ? new TensorSpec([null, ...value.slice(1)]) : undefined));
  let next = 0;
  const inputs = mapLeaves(specs, (spec) =>
    spec instanceof TensorSpec
      ? new KerasTensor(spec.shape as Shape, checkDType(input_dtypes[next++] ?? "float32"), undefined)
      : undefined,
  );
  if (model instanceof Sequential && isShape(shapes)) model.build([null, ...shapes.slice(1)]);
  else model.apply(inputs as KerasTensor);
}
