// A step, traced for one replica and one signature; and the loop that runs the replicas of this process together.

import { invalidArgument } from "../../core/errors.ts";
import { runNow, type Suspendable } from "../../core/suspension.ts";
import { Tensor } from "../../core/tensor.ts";
import { callGraph } from "../../graph/call.ts";
import type { FunctionTrace } from "../../graph/concrete-function.ts";
import type { SymbolicTensor } from "../../graph/graph.ts";
import { type FunctionGraph, trace } from "../../graph/tracer.ts";
import { type Variable, variableBehind } from "../../ops/state/variable.ts";
import { VariableView } from "../../ops/state/views.ts";
import type { Arrival } from "../cluster.ts";
import type { ExchangeAttrs } from "../exchange-op.ts";
import type { Joining } from "../reductions.ts";
import { cutAtExchanges, type Piece } from "./pieces.ts";
import type { Replica } from "./replica.ts";
import { keepingInStep, writtenBy } from "./state.ts";

/** Where a strategy's replicas run, and how they reach each other. Arrays have an entry for each one in this process. */
export interface Placement {
  /** Whether replicas work on copies of the variables, and not on the program's own. */
  readonly usesCopies: boolean;
  /** Gives all the replicas the chief's values of these variables, where they may not have them. */
  spread(variables: readonly Variable[]): Promise<void>;
  /** A replica's own copy of a variable. */
  handleOf(variable: Variable, index: number): Tensor;
  runEach<T>(work: (index: number) => Suspendable<T>): Promise<T[]>;
  /** Starts an exchange. All the replicas must agree on the label. */
  exchange(parts: readonly Tensor[], how: Joining, label: string): Arrival[];
  /** Brings the changes that a step has made back to the program's variables. */
  collect(written: readonly Variable[], used: readonly Variable[]): Promise<void>;
}

export class Program {
  /** The step as its author wrote it. */
  readonly original: FunctionTrace;
  readonly graph: FunctionGraph;
  readonly pieces: readonly Piece[];
  readonly variables: readonly Variable[];
  readonly written: readonly Variable[];

  /** With `averagesResults`, all replicas get the mean of their results, which must be floats. */
  constructor(replica: Replica, original: FunctionTrace, averagesResults: boolean) {
    const { name, inputs, captured } = original.graph;
    const parameters = inputs.slice(0, inputs.length - captured.length).map((input) => input.info());
    this.original = original;
    this.written = writtenBy(original.graph);
    this.graph = trace(name, parameters, (args) => {
      let results: Tensor[] = [];
      const averages = keepingInStep(replica, this.written, () => {
        results = runNow(callGraph(original.graph, args));
        return averagesResults ? results : [];
      });
      return averagesResults ? averages : results;
    });
    this.pieces = cutAtExchanges(this.graph);
    this.variables = this.graph.captured.flatMap((handle) => variableBehind(handle) ?? []);
  }
}

/** A program with the tensors for its parameters. */
export interface Call {
  readonly program: Program;
  readonly tensors: readonly Tensor[];
}

type Values = Map<SymbolicTensor, Tensor | Arrival>;

function firstValues({ program: { graph }, tensors }: Call, placement: Placement, index: number): Values {
  const captured = graph.captured.map((tensor) => {
    const variable = variableBehind(tensor);
    return variable ? placement.handleOf(variable, index) : tensor;
  });
  return new Map([...tensors, ...captured].map((tensor, i) => [graph.inputs[i], tensor]));
}

/** Waits for those of a piece's inputs that are still travelling. */
async function takeInputs({ inputs, releases }: Piece, values: Values): Promise<Tensor[]> {
  const tensors: Tensor[] = [];
  for (const input of inputs) {
    const value = values.get(input) as Tensor | Arrival;
    tensors.push(value instanceof Tensor ? value : await value());
  }
  for (const input of releases) values.delete(input);
  return tensors;
}

/** Takes one step on each replica of this process, and gives their results. */
export async function runCalls(calls: readonly Call[], placement: Placement, label: string): Promise<unknown[]> {
  const programs = calls.map(({ program }) => program);
  const plans = programs.map(({ pieces }) => pieces.flatMap(({ exchange }) => exchange?.attrs.how ?? []));
  const other = plans.findIndex((plan) => `${plan}` !== `${plans[0]}`);
  if (other >= 0)
    throw invalidArgument(`In ${label}, replica 0 exchanges [${plans[0]}], but replica ${other} [${plans[other]}].`);

  const used = [...new Set(programs.flatMap(({ variables }) => variables))];
  await placement.spread(used);
  const run = (view?: VariableView) => runPieces(calls, placement, { label, used, view });
  return placement.usesCopies ? run() : VariableView.during(run);
}

async function runPieces(
  calls: readonly Call[],
  placement: Placement,
  { label, used, view }: { readonly label: string; readonly used: readonly Variable[]; readonly view?: VariableView },
): Promise<unknown[]> {
  const programs = calls.map(({ program }) => program);
  const values = calls.map((call, i) => firstValues(call, placement, i));
  const arrivals: Arrival[] = [];
  for (let turn = 0; ; turn++) {
    const pieces = programs.map((program) => program.pieces[turn]);
    const inputs = await Promise.all(pieces.map((piece, i) => takeInputs(piece, values[i])));
    const results = await placement.runEach((i) => {
      const work = callGraph(pieces[i].fn, inputs[i]);
      return view?.wrap(work) ?? work;
    });
    if (turn === programs[0].pieces.length - 1) {
      // Even an exchange whose result nothing uses may fail.
      for (const arrival of arrivals) await arrival();
      await placement.collect(programs[0].written, used);
      return programs.map(({ original }, i) => original.pack(results[i]));
    }
    for (const [i, { outputs }] of pieces.entries())
      for (const [k, output] of outputs.entries()) values[i].set(output, results[i][k]);
    if (!pieces[0].exchange) continue;

    const { how } = pieces[0].exchange.attrs as ExchangeAttrs;
    const parts = results.map((outputs) => outputs[outputs.length - 1]);
    const started = placement.exchange(parts, how, `${label}, exchange ${turn} (${how})`);
    for (const [i, { exchange }] of pieces.entries()) values[i].set(exchange?.outputs[0] as SymbolicTensor, started[i]);
    arrivals.push(...started);
  }
}
