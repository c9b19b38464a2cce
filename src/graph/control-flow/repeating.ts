// Runs a counted loop whose cell is one segment, as a recurrent layer's is, without the executor between its turns.
// The items that it reads lie in the rows of one tensor, and so do those that it writes.

import { canRepeat } from "../../compiler/schedule/repeat.ts";
import { dtypes } from "../../core/dtypes.ts";
import { residence } from "../../core/residence.ts";
import { shapesCompatible, shapesEqual } from "../../core/shape.ts";
import { type Suspendable, suspend } from "../../core/suspension.ts";
import { HostTensor } from "../../core/tensor.ts";
import { rowOf } from "../../ops/lists/items.ts";
import { listOf } from "../../ops/lists/tensor-list.ts";
import { variableOf } from "../../ops/state/variables.ts";
import type { SegmentStep, Stage } from "../executor/stage.ts";
import { Stages } from "../executor/stages.ts";
import type { Cell, Feed } from "./cell.ts";
import type { Count, Counters } from "./counters.ts";
import { NEXT_TURN } from "./functions.ts";

/** Bound the tables of one run of the plan, and the rows that it writes. A longer loop takes several runs. */
const [MAX_TURNS, MAX_LAUNCHES, MAX_ELEMENTS] = [1024, 16_384, 2 ** 26];

/** The segment that is all of a stage, and for each result of the function, which of its outputs that is. */
function onlySegment(stage: Stage, { layout }: Stages): { step: SegmentStep; outputs: number[] } | undefined {
  const [step] = stage.steps;
  if (stage.remaining || stage.steps.length !== 1 || !("segment" in step)) return undefined;
  const sources = new Map(stage.copies);
  const outputs = layout.outputs.map((slot) => step.outputs.indexOf(sources.get(slot) ?? slot));
  const isWhole = !outputs.includes(-1) && step.inputs.every((slot) => slot < layout.inputs.length);
  return isWhole && canRepeat(step.segment.plan()) ? { step, outputs } : undefined;
}

const hasRows = ({ kind }: Feed): boolean => kind === "count" || kind === "item";

export class RepeatedLoop {
  readonly #cell: Cell;
  readonly #counters: Counters;
  readonly #stages: Stages;

  constructor(cell: Cell, counters: Counters) {
    this.#cell = cell;
    this.#counters = counters;
    const steady = cell.feeds.map(({ kind }) => kind === "fixed" || kind === "read");
    this.#stages = new Stages(cell.fn, true, steady);
  }

  /** What the cell's parameters get, or `undefined` if a list lacks an item or a tensor does not fit. */
  #gather(variables: readonly HostTensor[], { turns, valuesAt }: Count): HostTensor[] | undefined {
    const { fn, feeds } = this.#cell;
    const tensors: HostTensor[] = [];
    for (const [i, feed] of feeds.entries()) {
      const { dtype, staticShape } = fn.inputs[i];
      let tensor: HostTensor | undefined;
      if (feed.kind === "count") {
        const values = valuesAt(feed.place);
        tensor = new HostTensor(dtype, [turns], dtype === "bool" ? Uint8Array.from(values) : values);
      } else if (feed.kind === "item") tensor = listOf(variables[feed.variable]).stackAt(valuesAt(feed.place));
      else tensor = feed.kind === "read" ? variableOf(variables[feed.variable]).read() : variables[feed.variable];
      if (tensor?.dtype !== dtype || !shapesCompatible(tensor.shape.slice(Number(hasRows(feed))), staticShape))
        return undefined;
      tensors.push(tensor);
    }
    return tensors;
  }

  /** The cell's segment for the coming turn, if its results can take the place of the variables as they are. */
  *#plan(variables: readonly HostTensor[]): Suspendable<ReturnType<typeof onlySegment>> {
    const { feeds, outlets } = this.#cell;
    const first = this.#counters.count(variables, 1);
    const slots = first && this.#gather(variables, first)?.map((all, i) => (hasRows(feeds[i]) ? rowOf(all, 0) : all));
    if (!slots) return undefined;
    const stages = this.#stages;
    const found = onlySegment(
      stages.repeated(stages.start, slots) ?? (yield* stages.after(stages.start, slots)),
      stages,
    );
    const fits = found?.outputs.every((output, i) => {
      const { dtype, shape } = found.step.placeable.program.outputs[output];
      const { variable, place } = outlets[i];
      const wanted = place === undefined ? variables[variable] : listOf(variables[variable]).content;
      return dtype === wanted.dtype && shapesCompatible(shape, wanted.shape);
    });
    return fits ? found : undefined;
  }

  /**
   * Runs turns, starting with one that is due. It updates `variables`, and says whether more turns follow. It leaves
   * whatever is unusual, and so every error, to those.
   */
  *run(variables: HostTensor[]): Suspendable<boolean> {
    const found = residence.hasDevice ? undefined : yield* this.#plan(variables);
    if (!found) return true;
    const { feeds, outlets } = this.#cell;
    const { step, outputs } = found;
    const { program } = step.placeable;
    const [rowInputs, states] = [new Map<number, number>(), new Map<number, number>()];
    for (const [input, slot] of step.inputs.entries()) {
      const [feed, { dtype, size }] = [feeds[slot], program.inputs[input]];
      if (feed.kind === "state") states.set(input, outputs[feed.output]);
      else if (hasRows(feed)) rowInputs.set(input, size * dtypes[dtype].bytes);
    }
    const largest = Math.max(...program.outputs.map(({ size }) => size));
    const limit = Math.ceil(
      Math.min(MAX_TURNS, MAX_LAUNCHES / step.segment.plan().steps.length, MAX_ELEMENTS / largest),
    );

    for (;;) {
      const count = this.#counters.count(variables, limit) as Count;
      const { turns } = count;
      const tensors = this.#gather(variables, count);
      const inputs = tensors && step.inputs.map((slot) => tensors[slot]);
      if (
        !inputs ||
        ![...rowInputs.keys()].every((i) => shapesEqual(inputs[i].shape.slice(1), program.inputs[i].shape))
      )
        return true;

      const indices = outlets.map(({ place }) => (place === undefined ? undefined : count.valuesAt(place)));
      const rowOutputs = new Set<number>();
      for (const [i, written] of indices.entries()) {
        if (written && !listOf(variables[outlets[i].variable]).holds(written)) return true;
        // A layer that wants only its last output sets the same item in every turn.
        if (written?.some((index) => index !== written[0])) rowOutputs.add(outputs[i]);
      }

      const results = yield* suspend(step.segment.step(inputs, { turns, rowInputs, states, rowOutputs }));
      for (const [i, { variable }] of outlets.entries()) {
        const [rows, written] = [results[outputs[i]], indices[i]];
        if (written && rowOutputs.has(outputs[i])) {
          variables[variable] = listOf(variables[variable]).withRows(written, rows).toTensor();
          continue;
        }
        // A copy, so that it does not keep the other rows alive.
        const { dtype, shape, storage } = rowOf(rows, (turns - 1) % rows.shape[0]);
        const last = new HostTensor(dtype, shape, storage.slice());
        variables[variable] = written ? listOf(variables[variable]).with(written[0], last).toTensor() : last;
      }
      this.#counters.advance(variables, count);
      if (!count.goesOn) return false;
      yield NEXT_TURN;
    }
  }
}
