// A subclassed model makes its weights in its first call, so a file notes the shapes and dtypes to call it with.

import { checkDType } from "../../core/dtypes.ts";
import { leavesOf, mapLeaves } from "../../core/nest.ts";
import type { Shape } from "../../core/shape.ts";
import { TensorSpec } from "../../graph/tensor-spec.ts";
import { KerasTensor } from "../input.ts";
import type { BaseLayer } from "../layers/base-layer.ts";
import type { Layer } from "../layers/layer.ts";
import { Sequential } from "../sequential.ts";
import type { Config } from "../serialization.ts";
import { rewrite } from "./json.ts";

export function buildConfigOf(model: BaseLayer): Config {
  const { inputSpec } = model as Layer;
  const shapeOf = (spec: unknown) =>
    spec instanceof TensorSpec ? spec.shape?.map((size) => (size < 0 ? null : size)) : null;
  // Keras has no such key for the dtypes, and passes over it.
  const dtypes = leavesOf(inputSpec).flatMap((spec) => (spec instanceof TensorSpec ? [spec.dtype] : []));
  return { input_shape: mapLeaves(inputSpec, shapeOf), input_dtypes: dtypes };
}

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
