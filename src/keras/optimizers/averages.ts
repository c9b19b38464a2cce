import type { Tensor } from "../../core/tensor.ts";
import { add, mul, sub } from "../../ops/compose.ts";
import type { Variable } from "../../ops/state/variable.ts";

/** Moves an average towards a sample, keeping `decay` of the distance, and gives its new value. */
export function track(average: Variable, sample: Tensor, decay: number): Tensor {
  const old = average.read();
  const updated = add(old, mul(sub(sample, old), 1 - decay));
  average.assign(updated);
  return updated;
}
