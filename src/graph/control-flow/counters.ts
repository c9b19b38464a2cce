// Finds the part of a loop that only counts: int32 scalars that follow from one another, and the test on them.
// That part can be worked out ahead of the rest, in plain numbers.

import type { DType } from "../../core/dtypes.ts";
import { HostTensor } from "../../core/tensor.ts";
import { listOf } from "../../ops/lists/tensor-list.ts";
import type { Operation, SymbolicTensor } from "../graph.ts";
import type { FunctionGraph } from "../tracer.ts";

type ScalarOp = (a: number, b: number) => number | boolean;

/** The results are stored as int32, which wraps them as TensorFlow does. */
const SCALAR_OPS = new Map<string, ScalarOp>([
  ["Identity", (a) => a],
  ["Add", (a, b) => a + b],
  ["AddV2", (a, b) => a + b],
  ["Sub", (a, b) => a - b],
  ["Mul", Math.imul],
  ["Minimum", Math.min],
  ["Maximum", Math.max],
  ["Less", (a, b) => a < b],
  ["LessEqual", (a, b) => a <= b],
  ["Greater", (a, b) => a > b],
  ["GreaterEqual", (a, b) => a >= b],
  ["LogicalAnd", (a, b) => a & b],
]);

const isCount = ({ dtype, rank, isOnDevice }: HostTensor): boolean =>
  rank === 0 && !isOnDevice && (dtype === "int32" || dtype === "bool");

function lookUp(list: HostTensor, index: number): number | undefined {
  const item = listOf(list).at(index);
  return item && isCount(item) ? (item.storage[0] as number) : undefined;
}

const constantOf = ({ type, attrs }: Operation): HostTensor | undefined =>
  type === "Const" ? (attrs.value as HostTensor) : undefined;

/** The loop variable in which a node looks up a count, as a gradient does with those of the forward loop. */
function tableOf(
  { type, inputs, outputs }: Operation,
  turn: FunctionGraph,
  changing: readonly number[],
): number | undefined {
  if (type !== "TensorListGetItem" || outputs[0].dtype !== "int32" || outputs[0].partialShape?.length !== 0)
    return undefined;
  const variable = turn.inputs.indexOf(inputs[0]);
  return variable < 0 || changing.includes(variable) ? undefined : variable;
}

/** The parameters, and all that scalar ops and look-ups make of them and of constants. */
function closureOf(
  turn: FunctionGraph,
  changing: readonly number[],
  parameters: readonly number[],
): Set<SymbolicTensor> {
  const found = new Set(parameters.map((index) => turn.inputs[index]));
  for (const node of turn.body) {
    const value = constantOf(node);
    const follows = SCALAR_OPS.has(node.type)
      ? node.inputs.every((input) => found.has(input))
      : tableOf(node, turn, changing) !== undefined && found.has(node.inputs[1]);
    if (value ? isCount(value) : follows) found.add(node.outputs[0]);
  }
  return found;
}

export const countTensor = (dtype: DType, value: number): HostTensor =>
  new HostTensor(dtype, [], dtype === "bool" ? Uint8Array.of(value) : Int32Array.of(value));

export interface Count {
  readonly turns: number;
  /** Whether another turn follows those. */
  readonly goesOn: boolean;
  readonly after: Int32Array;
  /** One scalar's value in each turn. */
  valuesAt(place: number): Int32Array;
}

export class Counters {
  /** The loop variables that take part. */
  readonly variables: readonly number[];
  /** Where each scalar of a turn lies in a state. The variables come first. */
  readonly places: ReadonlyMap<SymbolicTensor, number>;
  readonly #constants: Int32Array;
  readonly #steps: readonly { apply?: ScalarOp; table?: number; a: number; b: number; place: number }[];
  /** For each of the variables, the place of its next value. */
  readonly #next: readonly number[];
  readonly #verdict: number;

  private constructor(turn: FunctionGraph, changing: readonly number[], variables: readonly number[]) {
    const scalars = [...closureOf(turn, changing, variables)];
    const places = new Map(scalars.map((tensor, place) => [tensor, place]));
    const placeOf = (tensor: SymbolicTensor): number => places.get(tensor) as number;
    this.variables = variables;
    this.places = places;
    this.#constants = Int32Array.from(scalars, ({ operation }) => Number(constantOf(operation)?.storage[0] ?? 0));
    this.#steps = scalars.flatMap(({ operation }, place) => {
      const [apply, table] = [SCALAR_OPS.get(operation.type), tableOf(operation, turn, changing)];
      const [a, b = a] = operation.inputs.map(placeOf);
      return apply || table !== undefined ? { apply, table, a, b, place } : [];
    });
    this.#next = variables.map((index) => placeOf(turn.outputs[changing.indexOf(index)] ?? turn.inputs[index]));
    this.#verdict = placeOf(turn.outputs[changing.length]);
  }

  /**
   * `turn` gives the new values of the `changing` variables, and then whether another turn follows. The result is
   * `undefined` if that depends on more than counting.
   */
  static find(turn: FunctionGraph, changing: readonly number[], values: readonly HostTensor[]): Counters | undefined {
    for (let variables = values.flatMap((value, i) => (isCount(value) ? i : [])); ; ) {
      const scalars = closureOf(turn, changing, variables);
      if (!scalars.has(turn.outputs[changing.length])) return undefined;
      const kept = variables.filter((i) => !changing.includes(i) || scalars.has(turn.outputs[changing.indexOf(i)]));
      if (kept.length === variables.length) return new Counters(turn, changing, variables);
      variables = kept;
    }
  }

  /**
   * Counts up to `limit` turns on from these values of all the loop's variables, before a turn that is known to run.
   * The result is `undefined` if a look-up fails.
   */
  count(values: readonly HostTensor[], limit: number): Count | undefined {
    if (!this.variables.every((index) => isCount(values[index]))) return undefined;
    const state = this.#constants.slice();
    const after = Int32Array.from(this.variables, (index) => values[index].storage[0] as number);
    const history: number[] = [];
    let [turns, goesOn] = [0, true];
    for (; turns < limit && goesOn; turns++) {
      for (let i = 0; i < after.length; i++) state[i] = after[i];
      for (const { apply, table, a, b, place } of this.#steps) {
        const value = apply ? apply(state[a], state[b]) : lookUp(values[table as number], state[b]);
        if (value === undefined) return undefined;
        state[place] = Number(value);
      }
      for (let i = 0; i < state.length; i++) history.push(state[i]);
      for (let i = 0; i < after.length; i++) after[i] = state[this.#next[i]];
      goesOn = state[this.#verdict] !== 0;
    }
    const columns: Int32Array[] = [];
    const valuesAt = (place: number): Int32Array => {
      columns[place] ??= new Int32Array(turns).map((_, turn) => history[turn * state.length + place]);
      return columns[place];
    };
    return { turns, goesOn, after, valuesAt };
  }

  /** Gives the counters among the loop's variables the values that they have after a count. */
  advance(values: HostTensor[], { after }: Count): void {
    for (const [i, index] of this.variables.entries()) values[index] = countTensor(values[index].dtype, after[i]);
  }
}
