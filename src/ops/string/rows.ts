import type { HostTensor } from "../../core/tensor.ts";
import { checkedSplits } from "../ragged/splits.ts";

/** The start and end of each row, from the row splits of `count` values. */
export function rowsOf(splits: HostTensor, count: number): (readonly [number, number])[] {
  const bounds = Array.from(checkedSplits(splits, count));
  return bounds.slice(1).map((end, row) => [bounds[row], end]);
}
