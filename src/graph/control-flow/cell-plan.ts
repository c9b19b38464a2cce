// Compiles a loop's cell as one segment, for each set of shapes.

import { denseCopy } from "../../compiler/builders.ts";
import { bufferOf } from "../../compiler/schedule/fusion.ts";
import { canRepeat } from "../../compiler/schedule/repeat.ts";
import { constant, input, type Value } from "../../compiler/value.ts";
import { canVectorize } from "../../compiler/vectorizable.ts";
import { LruCache } from "../../core/lru.ts";
import { indicesUpTo, type Shape } from "../../core/shape.ts";
import type { TensorInfo } from "../../core/tensor.ts";
import { compiled } from "../executor/compiled.ts";
import { withDefaults } from "../executor/options.ts";
import { type Segment, segmentOf } from "../executor/segment.ts";
import { keyOf } from "../executor/signature.ts";
import { type Layout, layOut } from "../executor/tasks.ts";
import { Clustering, Level } from "../passes/cluster.ts";
import { pruneUnused } from "../passes/prune.ts";
import type { Cell } from "./cell.ts";

const CAPACITY = 64;

/** The segment's outputs are the cell's. */
export interface CellPlan {
  readonly segment: Segment;
  /** For each input of the segment, its position among the cell's. */
  readonly inputs: readonly number[];
}

export class CellPlans {
  readonly #cell: Cell;
  readonly #layout: Layout;
  readonly #plans = new LruCache<string, CellPlan | null>(CAPACITY);

  constructor(cell: Cell) {
    this.#cell = cell;
    this.#layout = layOut(pruneUnused(cell.fn), true, []);
  }

  #plan(infos: readonly TensorInfo[]): CellPlan | null {
    const { fn, feeds } = this.#cell;
    const options = withDefaults(fn.options);
    const clustering = new Clustering({ slots: new Map(infos.entries()) }, options);
    for (const task of this.#layout.tasks) clustering.add(task);
    const { levels, deferred, aliases, constants } = clustering;
    const [level = new Level()] = levels;
    if (deferred.length > 0 || levels.length > 1 || level.singles.length > 0) return null;
    if (level.members.length < options.minClusterSize) return null;

    const resultAt = (slot: number): Value => {
      const tensor = constants.get(slot)?.value;
      if (tensor) return constant(tensor);
      if (slot < infos.length && !level.inputs.has(slot))
        level.inputs.set(slot, input(infos[slot].dtype, infos[slot].shape as Shape));
      const value = (level.results.get(slot) ?? level.inputs.get(slot)) as Value;
      // An input's place is taken by another in the next turn.
      return bufferOf(value).primitive.kind === "input" ? denseCopy(value) : value;
    };
    const results = this.#layout.outputs.map((slot) => resultAt(aliases.get(slot) ?? slot));
    if (results.length === 0 || !canVectorize(results)) return null;
    const whole = { ...level, results: new Map(results.entries()) };
    const segment = segmentOf(whole, indicesUpTo(results.length), (slot) =>
      ["fixed", "read"].includes(feeds[slot].kind),
    )();
    return canRepeat(compiled(segment).forCpu.plan()) ? { segment, inputs: [...level.inputs.keys()] } : null;
  }

  /** `null` if the cell is more than one segment, or checks an index. */
  planFor(infos: readonly TensorInfo[]): CellPlan | null {
    const key = infos.map(keyOf).join("");
    const known = this.#plans.get(key);
    return known === undefined ? this.#plans.set(key, this.#plan(infos)) : known;
  }
}
