// Gathers rows.

import { peelView, type Value } from "../../value.ts";
import { type Dispatch, LaunchBuilder } from "../launch.ts";
import { GpuOperand, lanesFor } from "../operands.ts";
import type { GpuTarget } from "../target.ts";

export function gatherLaunches(target: GpuTarget, value: Value): Dispatch[] {
  const [table, { source, view }] = [value.sources[0], peelView(value.sources[1])];
  const [outer, count, inner] = value.shape;
  const k = new LaunchBuilder(target, value);
  const indices = new GpuOperand(k, { value: source, view });
  const lanes = lanesFor(inner);
  return k.forEach(`gather ${outer * count} rows of ${inner}`, value.size / lanes, 2 * lanes, (item) => {
    const index = item.mul(lanes);
    const [row, column] = k.divide(index, inner);
    const [[picked], [entry]] = [indices.read(indices.start, 0, row, 1), k.divide(row, count)];
    const at = entry.mul(k.uniform(table.shape[1])).add(picked.as("u32")).mul(k.uniform(inner)).add(column);
    k.array(value).store(index, ...k.array(table).loadMany(at, lanes));
  });
}
