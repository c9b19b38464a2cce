// A step that is traced for one replica and one signature, and the loop that runs this process's replicas together.

import { invalidArgument } from "../../core/errors.ts";
import { runNow, type Suspendable } from "../../core/suspension.ts";
import { Tensor } from "../../core/tensor.ts";
import { callGraph } from "../../graph/call.ts";
import type { FunctionTrace } from "../../graph/concrete-function.ts";
import type { SymbolicTensor } from "../../graph/graph.ts";
import { type FunctionGraph, trace } from "../../graph/tracer.ts";
import { type Variable, variableBehind } from "../../ops/state/variable.ts";
import { VariableView } from "../../ops/state/views.ts";
import type { PendingResult } from "../cluster.ts";
import type { ExchangeAttrs } from "../exchange-op.ts";
import type { ExchangeKind } from "../reductions.ts";
import { type Partition, partitionAtExchanges } from "./partitions.ts";
import type { Replica } from "./replica.ts";
import { withSynchronizedState, writtenBy } from "./state.ts";

/** Where a strategy's replicas run, and how they communicate. Arrays have an entry for each replica in this process. */
export interface ReplicaGroup {
  /** Whether replicas work on copies of the variables, and not on the program's own. */
  readonly usesCopies: boolean;
  /** Broadcasts the chief's values of these variables to the replicas that may not have them. */
  broadcastVariables(variables: readonly Variable[]): Promise<void>;
  /** A replica's own copy of a variable. */
  handleOf(variable: Variable, index: number): Tensor;
  runEach<T>(work: (index: number) => Suspendable<T>): Promise<T[]>;
  /** Starts an exchange. All the replicas must agree on the label. */
  exchange(parts: readonly Tensor[], how: ExchangeKind, label: string): PendingResult[];
  /** Copies a step's updates back to the program's variables. */
  collect(written: readonly Variable[], used: readonly Variable[], view: VariableView): Promise<void>;
}

export class ReplicaProgram {
  /** The trace of the user's step, before the variables are synchronized. */
  readonly original: FunctionTrace;
  readonly graph: FunctionGraph;
  readonly partitions: readonly Partition[];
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
      const averages = withSynchronizedState(replica, this.written, () => {
        results = runNow(callGraph(original.graph, args));
        return averagesResults ? results : [];
      });
      return averagesResults ? averages : results;
    });
    this.partitions = partitionAtExchanges(this.graph);
    this.variables = this.graph.captured.flatMap((handle) => variableBehind(handle) ?? []);
  }
}

/** A program with the tensors for its parameters. */
export interface ReplicaCall {
  readonly program: ReplicaProgram;
  readonly tensors: readonly Tensor[];
}

type Values = Map<SymbolicTensor, Tensor | PendingResult>;

function firstValues({ program: { graph }, tensors }: ReplicaCall, placement: ReplicaGroup, index: number): Values {
  const captured = graph.captured.map((tensor) => {
    const variable = variableBehind(tensor);
    return variable ? placement.handleOf(variable, index) : tensor;
  });
  return new Map([...tensors, ...captured].map((tensor, i) => [graph.inputs[i], tensor]));
}

/** Waits for those inputs of a partition that are still being exchanged. */
async function takeInputs({ inputs, releases }: Partition, values: Values): Promise<Tensor[]> {
  const tensors: Tensor[] = [];
  for (const input of inputs) {
    const value = values.get(input) as Tensor | PendingResult;
    tensors.push(value instanceof Tensor ? value : await value());
  }
  for (const input of releases) values.delete(input);
  return tensors;
}

/** Takes one step on each replica of this process, and gives their results. */
export async function runCalls(
  calls: readonly ReplicaCall[],
  placement: ReplicaGroup,
  label: string,
): Promise<unknown[]> {
  const programs = calls.map(({ program }) => program);
  const plans = programs.map(({ partitions }) => partitions.flatMap(({ exchange }) => exchange?.attrs.how ?? []));
  const other = plans.findIndex((plan) => `${plan}` !== `${plans[0]}`);
  if (other >= 0)
    throw invalidArgument(`In ${label}, replica 0 exchanges [${plans[0]}], but replica ${other} [${plans[other]}].`);

  const used = [...new Set(programs.flatMap(({ variables }) => variables))];
  const broadcast = () => placement.broadcastVariables(used);
  const run = (view: VariableView) => runPartitions(calls, placement, { label, used, view });
  return placement.usesCopies
    ? VariableView.updateCopies(broadcast, run)
    : broadcast().then(() => VariableView.during(run));
}

async function runPartitions(
  calls: readonly ReplicaCall[],
  placement: ReplicaGroup,
  { label, used, view }: { readonly label: string; readonly used: readonly Variable[]; readonly view: VariableView },
): Promise<unknown[]> {
  const programs = calls.map(({ program }) => program);
  const values = calls.map((call, i) => firstValues(call, placement, i));
  const pendingResults: PendingResult[] = [];
  for (let index = 0; ; index++) {
    const partitions = programs.map((program) => program.partitions[index]);
    const inputs = await Promise.all(partitions.map((partition, i) => takeInputs(partition, values[i])));
    const results = await placement.runEach((i) => view.wrap(callGraph(partitions[i].fn, inputs[i])));
    if (index === programs[0].partitions.length - 1) {
      // Even an exchange whose result nothing uses may fail.
      for (const pendingResult of pendingResults) await pendingResult();
      await placement.collect(programs[0].written, used, view);
      return programs.map(({ original }, i) => original.pack(results[i]));
    }
    for (const [i, { outputs }] of partitions.entries())
      for (const [k, output] of outputs.entries()) values[i].set(output, results[i][k]);
    if (!partitions[0].exchange) continue;

    const { how } = partitions[0].exchange.attrs as ExchangeAttrs;
    const parts = results.map((outputs) => outputs[outputs.length - 1]);
    const started = placement.exchange(parts, how, `${label}, exchange ${index} (${how})`);
    for (const [i, { exchange }] of partitions.entries())
      values[i].set(exchange?.outputs[0] as SymbolicTensor, started[i]);
    pendingResults.push(...started);
  }
}
