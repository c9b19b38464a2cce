// Splits a traced step into partitions at its exchanges. Each partition computes only what the next exchange sends, so
// that the rest of the backward pass overlaps with the communication.

import type { Tensor } from "../../core/tensor.ts";
import type { Operation, SymbolicTensor } from "../../graph/graph.ts";
import { replay } from "../../graph/replay.ts";
import { type FunctionGraph, trace } from "../../graph/tracer.ts";
import { ReadVariableOp } from "../../ops/state/variables.ts";
import { contribution, type ExchangeAttrs, isExchange } from "../exchange-op.ts";

/** One partition of a step. Its tensors belong to the graph of the whole step. */
export interface Partition {
  /** Takes `inputs`, and returns `outputs` followed by the tensor that the exchange sends. */
  readonly fn: FunctionGraph;
  readonly inputs: readonly SymbolicTensor[];
  readonly outputs: readonly SymbolicTensor[];
  /** The exchange that follows this partition. The first and the last partition have none. */
  readonly exchange: Operation | undefined;
  /** The inputs that no later partition uses. */
  readonly releases: readonly SymbolicTensor[];
}

/**
 * The nodes that must run before each node. A trace orders all its writes, which would make the metrics wait for the
 * gradient exchange. Here effects are ordered only per resource, and among the effects that use no resource.
 */
function predecessorsIn({ body, inputs: parameters }: FunctionGraph): Map<Operation, Operation[]> {
  const isParameter = new Set(parameters);
  const computed = (tensor: SymbolicTensor): boolean => tensor.dtype === "resource" && !isParameter.has(tensor);
  // A computed handle could refer to any resource.
  const canTellApart = !body.some(({ inputs }) => inputs.some(computed));
  const lastUsers = new Map<SymbolicTensor | undefined, Operation>();
  const predecessors = new Map<Operation, Operation[]>();
  for (const node of body) {
    const before = node.inputs.map(({ operation }) => operation);
    if (node.op.effect && !isExchange(node.op)) {
      const handles = node.inputs.filter(({ dtype }) => dtype === "resource");
      const keys = canTellApart && handles.length > 0 ? handles : [undefined];
      before.push(...keys.flatMap((key) => lastUsers.get(key) ?? []));
      for (const key of keys) lastUsers.set(key, node);
    }
    predecessors.set(node, before);
  }
  return predecessors;
}

/**
 * The first reads of the variables that the step changes. A partition that only read them would treat them as constant
 * weights, and prepack each new value.
 */
function firstReads({ body }: FunctionGraph, predecessors: Map<Operation, Operation[]>): Operation[] {
  const written = new Set(body.flatMap(({ op, inputs }) => (op.effect === "write" ? inputs : [])));
  const reads = new Set<Operation>();
  for (const node of body) {
    if (!node.is(ReadVariableOp) || !written.has(node.inputs[0])) continue;
    if (predecessors.get(node)?.every((before) => reads.has(before) || !predecessors.has(before))) reads.add(node);
  }
  return [...reads];
}

/** The nodes of each partition. Exchanges keep the order of the trace, which is the same on all replicas. */
function groupNodes(step: FunctionGraph, exchanges: readonly Operation[]): Operation[][] {
  const predecessors = predecessorsIn(step);
  const left = new Set(step.body.filter(({ op }) => !isExchange(op)));
  const reads = firstReads(step, predecessors).filter((node) => left.delete(node));
  const groups = exchanges.map(({ inputs }) => {
    const needed = new Set([inputs[0].operation]);
    for (const node of needed)
      if (left.has(node)) for (const before of predecessors.get(node) ?? []) needed.add(before);
    return [...left].filter((node) => needed.has(node) && left.delete(node));
  });
  return [reads, ...groups, [...left]];
}

/** Constants and shapes are copied into each partition, whose compiler needs their values. */
const knownValue = (tensor: SymbolicTensor): Tensor | undefined => tensor.info().value;

export function partitionAtExchanges(step: FunctionGraph): Partition[] {
  const exchanges = step.body.filter(({ op }) => isExchange(op));
  const groups = groupNodes(step, exchanges);
  const neededLater = new Set<SymbolicTensor>();

  const pieceOf = (body: readonly Operation[], exchange: Operation | undefined): Partition => {
    const made = new Set(body.flatMap(({ outputs }) => outputs));
    const outputs = body === groups.at(-1) ? step.outputs : [...made].filter((tensor) => neededLater.has(tensor));
    const results = [...outputs, ...(exchange?.inputs ?? [])];
    const outside = [...new Set([...body.flatMap(({ inputs }) => inputs), ...results])].filter((t) => !made.has(t));
    const [inputs, known] = [outside.filter((tensor) => !knownValue(tensor)), outside.filter(knownValue)];
    const releases = inputs.filter((tensor) => !neededLater.has(tensor));
    for (const tensor of inputs) neededLater.add(tensor);

    const part = { ...step, body, inputs: [...inputs, ...known], outputs: results };
    const parameters = inputs.map((tensor) => tensor.info());
    const fn = trace(step.name, parameters, (placeholders) => {
      const values = replay(part, [...placeholders, ...(known.map(knownValue) as Tensor[])]);
      if (exchange) values.push(contribution(values.pop() as Tensor, exchange.attrs as ExchangeAttrs));
      return values;
    });
    return { fn, inputs, outputs, exchange, releases };
  };

  // Partitions are built from last to first, so that each knows which tensors the later ones need.
  const partitions: Partition[] = [];
  for (let i = groups.length - 1; i >= 0; i--) partitions[i] = pieceOf(groups[i], exchanges[i - 1]);
  return partitions;
}
