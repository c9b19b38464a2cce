// Plans a block as a segment of its own, and gives the same kernels to its twins.

import { topologicalOrder } from "../../compiler/primitives.ts";
import { dtypes, isInexact } from "../../core/dtypes.ts";
import type { Stepwise } from "../../core/gradual.ts";
import type { HostTensor, TensorInfo } from "../../core/tensor.ts";
import type { Block } from "../passes/blocks.ts";
import { Clustering } from "../passes/cluster.ts";
import type { OptimizerOptions } from "./options.ts";
import { type Segment, segmentOf } from "./segment.ts";

/** Larger results are better off in one segment's arena, and their kernels take longer than planning does. */
const MAX_RESULT_ELEMENTS = 2 ** 18;
const MAX_SIZES = 64;

interface BlockPlan {
  readonly segment: Segment;
  /** For each input of the segment, its position among the block's. */
  readonly inputs: readonly number[];
}

/** Sizes, axes and scalars go into the code. Other constants are weights, and the segment takes them as inputs. */
const goesIntoCode = ({ dtype, size }: HostTensor): boolean => size <= (isInexact(dtype) ? 1 : MAX_SIZES);

const keyOf = ({ dtype, shape, value, partialValue }: TensorInfo): string =>
  `${dtype}[${shape}]${value?.rawBytes() ?? ""}/${partialValue ?? ""}`;

/** The plans of one specialization's blocks. */
export class BlockPlans {
  readonly #plans = new Map<string, Map<string, BlockPlan | undefined>>();
  readonly #invariant: ReadonlySet<number>;
  readonly #options: Required<OptimizerOptions>;

  constructor(invariant: ReadonlySet<number>, options: Required<OptimizerOptions>) {
    this.#invariant = invariant;
    this.#options = options;
  }

  *#plan(block: Block, infos: readonly TensorInfo[], weights: readonly number[]): Stepwise<BlockPlan | undefined> {
    const slots = new Map(block.inputs.map((slot, i) => [slot, infos[i]]));
    const inner = new Clustering({ slots, dead: new Set() }, this.#options);
    for (const task of block.members) {
      inner.add(task);
      yield;
    }
    const [level] = inner.levels;
    if (inner.deferred.length > 0 || inner.levels.length !== 1 || level.singles.length > 0) return undefined;

    const output = inner.aliases.get(block.output) ?? block.output;
    const result = level.results.get(output);
    if (!result || result.size > MAX_RESULT_ELEMENTS) return undefined;
    // A check's error names the node that it was made for.
    if (topologicalOrder([result]).some(({ primitive }) => primitive.kind === "checked")) return undefined;
    return {
      segment: segmentOf(level, [output], (slot) => this.#invariant.has(slot) || weights.includes(slot)),
      inputs: [...level.inputs.keys()].map((slot) => block.inputs.indexOf(slot)),
    };
  }

  /** Adds a block's members as one step or, where that cannot be, one by one. */
  *add(block: Block, clustering: Clustering): Stepwise<void> {
    const given = clustering.infosFor(block);
    if (given?.every(({ dtype }) => dtypes[dtype].bytes > 0)) {
      const weights = block.inputs.filter((_, i) => given[i].value && !goesIntoCode(given[i].value));
      const infos = given.map((info, i) =>
        weights.includes(block.inputs[i]) ? { dtype: info.dtype, shape: info.shape } : info,
      );
      const plans = this.#plans.get(block.text) ?? new Map<string, BlockPlan | undefined>();
      const key = `${infos.map(keyOf).join(";")} ${weights.map((slot) => block.inputs.indexOf(slot))}`;
      if (!plans.has(key)) this.#plans.set(block.text, plans.set(key, yield* this.#plan(block, infos, weights)));
      const plan = plans.get(key);
      if (plan) {
        const members = block.members.map(({ operation }) => operation);
        const segment = { ...plan.segment, segment: plan.segment.segment.twin(), members };
        clustering.addOpaque(block, segment, plan.inputs);
        return;
      }
    }
    for (const task of block.members) {
      clustering.add(task);
      yield;
    }
  }
}
