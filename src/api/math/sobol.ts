import { checkOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import { SobolSample } from "../../ops/distributions/sobol.ts";
import type { TensorLike } from "../types.ts";

/** `[numResults, dim]` points of Sobol's sequence, which fill the unit cube evenly. `dim` may be up to 1111. */
export function sobolSample<D extends "float32" | "float64" = "float32">(
  dim: TensorLike<"int32">,
  numResults: TensorLike<"int32">,
  options: { readonly skip?: TensorLike<"int32">; readonly dtype?: D } = {},
): Tensor<D> {
  const { skip = 0, dtype } = checkOptions("sobolSample", options, ["skip", "dtype"]);
  return SobolSample({ dim, num_results: numResults, skip }, { dtype }) as Tensor<D>;
}
