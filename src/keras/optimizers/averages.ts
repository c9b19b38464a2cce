import type { Tensor } from "../../core/tensor.ts";
import { add, mul, sub } from "../../ops/compose.ts";
import type { Variable } from "../../ops/state/variable.ts";

/** Updates an exponential moving average with a sample, and returns its new value. */
export function updateAverage(average: Variable, sample: Tensor, decay: number): Tensor {
  const old = average.read();
  const updated = add(old, mul(sub(sample, old), 1 - decay));
  average.assign(updated);
  return updated;
}
