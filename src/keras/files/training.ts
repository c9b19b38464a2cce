// How a model was compiled, and its optimizer's state, to and from a file.

import type { Tensor } from "../../core/tensor.ts";
import type { Variable } from "../../ops/state/variable.ts";
import type { BaseLayer } from "../layers/base-layer.ts";
import type { Config } from "../serialization.ts";

export const optimizerVariablesOf = (_model: BaseLayer): Variable[] => [];
export const trainingConfigOf = (_model: BaseLayer): Config | undefined => undefined;
export function restoreOptimizer(_model: BaseLayer, _values: readonly Tensor[], _place: string): void {}
export function restoreTraining(
  _model: BaseLayer,
  _config: unknown,
  _values: readonly Tensor[],
  _place: string,
): void {}
