// Runs a counted loop several turns at a time, as one function. A turn may take microseconds, which is about what the
// executor spends on starting it. This serves the loops that have no cell to repeat, as when they draw random numbers.

import type { Suspendable } from "../../core/suspension.ts";
import type { HostTensor } from "../../core/tensor.ts";
import type { Resources } from "../../ops/resources.ts";
import { Executor } from "../executor/executor.ts";
import type { Operation, SymbolicTensor } from "../graph.ts";
import { parameterFor, Substitutes } from "../passes/rewrite.ts";
import type { FunctionGraph } from "../tracer.ts";
import { type Counters, countTensor } from "./counters.ts";
import { NEXT_TURN } from "./functions.ts";

const TURNS_PER_BLOCK = 8;
/** Shorter loops and longer bodies do not repay the planning. */
const [MIN_TURNS, MAX_NODES] = [2 * TURNS_PER_BLOCK, 160];

export class UnrolledLoop {
  readonly #turn: FunctionGraph;
  readonly #changing: readonly number[];
  readonly #counters: Counters;
  /** The changing variables that are not counters. A block gives their new values. */
  readonly #carried: readonly number[];
  /** The counted scalars that the rest of a turn reads. A block takes them as further arguments, turn by turn. */
  readonly #fed: readonly SymbolicTensor[];
  #executor: Executor | undefined;

  /** `turn` gives the new values of the `changing` variables, and then whether another turn follows. */
  constructor(turn: FunctionGraph, changing: readonly number[], counters: Counters) {
    this.#turn = turn;
    this.#changing = changing;
    this.#counters = counters;
    this.#carried = changing.filter((index) => !counters.variables.includes(index));
    const read = [...this.#rest().flatMap(({ inputs }) => inputs), ...this.#carried.map((i) => this.#nextOf(i))];
    this.#fed = [...new Set(read)].filter((tensor) => this.#isCounted(tensor));
  }

  /** Constants stay in the graph, where shapes and axes can be read from them. */
  #isCounted(tensor: SymbolicTensor): boolean {
    return this.#counters.places.has(tensor) && tensor.operation.type !== "Const";
  }

  #rest(): Operation[] {
    return this.#turn.body.filter(({ outputs }) => !this.#isCounted(outputs[0]));
  }

  #nextOf(variable: number): SymbolicTensor {
    return this.#turn.outputs[this.#changing.indexOf(variable)];
  }

  #compile(): Executor {
    const turn = this.#turn;
    const [inputs, body, controlOutputs]: [SymbolicTensor[], Operation[], Operation[]] = [[...turn.inputs], [], []];
    const rest = this.#rest();
    const counted = turn.body.filter((node) => !rest.includes(node));
    const current = [...turn.inputs];
    for (let i = 0; i < TURNS_PER_BLOCK; i++) {
      const substitutes = new Substitutes();
      const fed = this.#fed.map(({ dtype, operation }) => parameterFor(operation.name, { dtype, shape: [] }));
      substitutes.bind(turn.inputs, current);
      // Control edges from the nodes that are left out are dropped.
      for (const node of counted) substitutes.set(node, node.outputs, []);
      substitutes.bind(this.#fed, fed);
      inputs.push(...fed);
      body.push(...rest.map((node) => substitutes.copy(node)));
      controlOutputs.push(...substitutes.nodes(turn.controlOutputs));
      for (const index of this.#carried) [current[index]] = substitutes.tensors([this.#nextOf(index)]);
    }
    // A random draw that a later turn overwrites must still move its generator on.
    controlOutputs.push(...body.filter(({ op }) => op.definition.effect === "own"));
    const outputs = this.#carried.map((index) => current[index]);
    const stays = turn.inputs.map((_, index) => !this.#changing.includes(index));
    return new Executor({ ...turn, inputs, body, outputs, controlOutputs }, stays);
  }

  /** Runs as many whole blocks as fit, starting with a turn that is due. It updates `variables`, and says whether more turns follow. */
  *run(variables: HostTensor[], resources: Resources): Suspendable<boolean> {
    const counters = this.#counters;
    if (this.#turn.body.length > MAX_NODES || counters.count(variables, MIN_TURNS)?.turns !== MIN_TURNS) return true;
    this.#executor ??= this.#compile();
    for (;;) {
      const block = counters.count(variables, TURNS_PER_BLOCK);
      if (block?.turns !== TURNS_PER_BLOCK) return true;
      const columns = this.#fed.map((tensor) => block.valuesAt(counters.places.get(tensor) as number));
      const inputs = [...variables];
      for (let turn = 0; turn < TURNS_PER_BLOCK; turn++)
        for (const [i, { dtype }] of this.#fed.entries()) inputs.push(countTensor(dtype, columns[i][turn]));
      const results = yield* this.#executor.run(inputs, resources);
      for (const [i, index] of this.#carried.entries()) variables[index] = results[i];
      counters.advance(variables, block);
      if (!block.goesOn) return false;
      yield NEXT_TURN;
    }
  }
}
