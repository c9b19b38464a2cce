// Runs a counted loop whose cell is one segment, as a recurrent layer's is, without the executor between its turns.
// The items that it reads lie in the rows of one tensor, and so do those that it writes.

import { type Repetition, rowOfTurn } from "../../compiler/schedule/repeat.ts";
import { dtypes } from "../../core/dtypes.ts";
import { residence } from "../../core/residence.ts";
import { shapesCompatible, shapesEqual } from "../../core/shape.ts";
import { type Suspendable, suspend } from "../../core/suspension.ts";
import { HostTensor } from "../../core/tensor.ts";
import { rowOf } from "../../ops/lists/items.ts";
import { listOf, type TensorList } from "../../ops/lists/tensor-list.ts";
import { variableOf } from "../../ops/state/variables.ts";
import { compiled } from "../executor/compiled.ts";
import type { Temporaries } from "../executor/temporaries.ts";
import type { Cell, Feed, Outlet } from "./cell.ts";
import { type CellPlan, CellPlans } from "./cell-plan.ts";
import type { Count, Counters } from "./counters.ts";
import { NEXT_TURN } from "./functions.ts";

/** Bound the tables of one run of the plan, and the rows that it writes. A longer loop takes several runs. */
const [MAX_TURNS, MAX_LAUNCHES, MAX_ELEMENTS] = [1024, 16_384, 2 ** 26];

const hasRows = ({ kind }: Feed): boolean => kind === "count" || kind === "item";

/** So that it does not keep the other rows alive. */
const copyOf = ({ dtype, shape, storage }: HostTensor): HostTensor => new HostTensor(dtype, shape, storage.slice());

/** A single row serves all turns where a list holds one item throughout, as the zeros that start a gradient do. */
function rowsAt(list: TensorList, indices: Int32Array): HostTensor | undefined {
  const common = list.commonItem(indices);
  return common ? common.withShape([1, ...common.dims]) : list.stackAt(indices);
}

/** Whether a turn would read an item that an earlier one wrote. */
function readsWritten(read: Int32Array, written: Int32Array): boolean {
  const earlier = new Set<number>();
  return read.some((index, turn) => earlier.has(index) || !earlier.add(written[turn]));
}

/** For each turn, the index at which an outlet writes. It is `null` if the list has no room for that. */
function indicesFor(outlet: Outlet, variables: readonly HostTensor[], count: Count): Int32Array | null | undefined {
  if (outlet.kind === "state") return undefined;
  const list = listOf(variables[outlet.variable]);
  if (outlet.kind === "set") return list.holds(count.valuesAt(outlet.place)) ? count.valuesAt(outlet.place) : null;
  const hasRoom = list.capacity < 0 || list.length + count.turns <= list.capacity;
  return hasRoom ? new Int32Array(count.turns).map((_, turn) => list.length + turn) : null;
}

export class RepeatedLoop {
  readonly #cell: Cell;
  readonly #counters: Counters;
  readonly #plans: CellPlans;

  constructor(cell: Cell, counters: Counters) {
    this.#cell = cell;
    this.#counters = counters;
    this.#plans = new CellPlans(cell);
  }

  /** What a parameter of the cell gets, or `undefined` if a list lacks an item or the tensor does not fit. */
  #gather(
    position: number,
    variables: readonly HostTensor[],
    count: Count,
    backwards: boolean,
  ): HostTensor | undefined {
    const [feed, { dtype, partialShape }] = [this.#cell.feeds[position], this.#cell.fn.inputs[position]];
    let tensor: HostTensor | undefined;
    if (feed.kind === "count" || feed.kind === "item") {
      const values = backwards ? count.valuesAt(feed.place).toReversed() : count.valuesAt(feed.place);
      if (feed.kind === "item") tensor = rowsAt(listOf(variables[feed.variable]), values);
      else tensor = new HostTensor(dtype, [count.turns], dtype === "bool" ? Uint8Array.from(values) : values);
    } else tensor = feed.kind === "read" ? variableOf(variables[feed.variable]).read() : variables[feed.variable];
    const fits = tensor?.dtype === dtype && shapesCompatible(tensor.dims.slice(Number(hasRows(feed))), partialShape);
    return fits ? tensor : undefined;
  }

  /** The plan for the coming turn, if its results can take the place of the variables as they are. */
  #plan(variables: readonly HostTensor[]): CellPlan | undefined {
    const { feeds, outlets } = this.#cell;
    const first = this.#counters.count(variables, 1);
    const tensors = feeds.map((_, i) => first && this.#gather(i, variables, first, false));
    if (!first || !tensors.every((tensor) => tensor !== undefined)) return undefined;
    const plan = this.#plans.planFor(
      tensors.map(({ dtype, shape }, i) => ({ dtype, shape: hasRows(feeds[i]) ? shape.slice(1) : shape })),
    );
    const fits = plan?.segment.program().outputs.every(({ dtype, shape }, i) => {
      const { kind, variable } = outlets[i];
      const wanted = kind === "state" ? variables[variable] : listOf(variables[variable]).content;
      return dtype === wanted.dtype && shapesCompatible(shape, wanted.shape);
    });
    return plan && fits ? plan : undefined;
  }

  /** Runs the turns that were counted, and says whether it could. */
  *#repeat(plan: CellPlan, variables: HostTensor[], count: Count, temporaries?: Temporaries): Suspendable<boolean> {
    const { feeds, outlets } = this.#cell;
    const { turns, valuesAt } = count;
    const written = outlets.map((outlet) => indicesFor(outlet, variables, count));
    const reads = feeds.filter((feed) => feed.kind === "item");
    const isChained = reads.some(({ variable, place }) => {
      const indices = written[outlets.findIndex((outlet) => outlet.variable === variable)];
      return indices && readsWritten(valuesAt(place), indices);
    });
    if (isChained || written.includes(null)) return false;

    // Rows lie in the order of their lists, and a gradient goes through those from the end.
    const backwards = reads.some(({ place }) => valuesAt(place)[0] > valuesAt(place)[turns - 1]);
    const [inputs, rowInputs, states] = [[] as HostTensor[], new Map<number, number>(), new Map<number, number>()];
    for (const [input, position] of plan.inputs.entries()) {
      const [feed, { dtype, shape, size }] = [feeds[position], plan.segment.program().inputs[input]];
      const tensor = this.#gather(position, variables, count, backwards);
      if (!tensor || !shapesEqual(tensor.dims.slice(Number(hasRows(feed))), shape)) return false;
      inputs.push(tensor);
      if (feed.kind === "state") states.set(input, feed.output);
      else if (hasRows(feed) && tensor.dims[0] > 1) rowInputs.set(input, size * dtypes[dtype].bytes);
    }
    // An item that the cell does not use must exist all the same.
    if (!reads.every(({ variable, place }) => listOf(variables[variable]).holds(valuesAt(place)))) return false;
    // A layer that wants only its last output sets the same item in every turn.
    const rowOutputs = new Set(written.flatMap((indices, i) => (indices?.some((at) => at !== indices[0]) ? i : [])));

    const repetition: Repetition = { turns, backwards, rowInputs, states, rowOutputs };
    const results = yield* suspend(compiled(plan.segment).forCpu.step(inputs, repetition));
    temporaries?.add(results, compiled(plan.segment).forCpu);
    for (const [i, { variable }] of outlets.entries()) {
      const [rows, indices] = [results[i], written[i]];
      const rowAt = (turn: number): HostTensor => rowOf(rows, rowOfTurn(turn, rows.dims[0], backwards));
      if (!indices) variables[variable] = copyOf(rowAt(turns - 1));
      else {
        const list = listOf(variables[variable]);
        const changed = rowOutputs.has(i)
          ? (list.replacedBy(rows, backwards ? indices.toReversed() : indices) ??
            indices.reduce((sofar, index, turn) => sofar.with(index, rowAt(turn)), list))
          : list.with(indices[0], copyOf(rowAt(turns - 1)));
        variables[variable] = changed.toTensor();
      }
    }
    this.#counters.advance(variables, count);
    return true;
  }

  /**
   * Runs turns, starting with one that is due. It updates `variables`, and says whether more turns follow. It leaves
   * whatever is unusual, and so every error, to those.
   */
  *run(variables: HostTensor[], temporaries?: Temporaries): Suspendable<boolean> {
    const plan = residence.hasDevice ? undefined : this.#plan(variables);
    if (!plan) return true;
    const largest = Math.max(...plan.segment.program().outputs.map(({ size }) => size));
    const limit = Math.min(
      MAX_TURNS,
      MAX_LAUNCHES / compiled(plan.segment).forCpu.plan().steps.length,
      MAX_ELEMENTS / largest,
    );
    for (;;) {
      const count = this.#counters.count(variables, Math.ceil(limit));
      if (!count || !(yield* this.#repeat(plan, variables, count, temporaries))) return true;
      if (!count.goesOn) return false;
      yield NEXT_TURN;
    }
  }
}
