// Cuts a traced step at its exchanges. Each piece computes only what the next exchange sends, so that the rest of the
// backward pass runs while that travels.

import type { Tensor } from "../../core/tensor.ts";
import type { Operation, SymbolicTensor } from "../../graph/graph.ts";
import { replay } from "../../graph/replay.ts";
import { type FunctionGraph, trace } from "../../graph/tracer.ts";
import { ReadVariableOp } from "../../ops/state/variables.ts";
import { contribution, type ExchangeAttrs, isExchange } from "../exchange-op.ts";

/** Its tensors are those of the whole step. */
export interface Piece {
  /** It takes `inputs`, and gives `outputs` and then what the exchange sends. */
  readonly fn: FunctionGraph;
  readonly inputs: readonly SymbolicTensor[];
  readonly outputs: readonly SymbolicTensor[];
  /** The first and the last piece have none. */
  readonly exchange: Operation | undefined;
  /** The inputs that no later piece takes. */
  readonly releases: readonly SymbolicTensor[];
}

/**
 * What must run before each node. A trace chains all its writes, which would make metrics wait for the gradients to
 * come back. Here effects keep their order only for each resource, and among those that have none.
 */
function predecessorsIn({ body, inputs: parameters }: FunctionGraph): Map<Operation, Operation[]> {
  const isParameter = new Set(parameters);
  const computed = (tensor: SymbolicTensor): boolean => tensor.dtype === "resource" && !isParameter.has(tensor);
  // A handle that is computed may be any resource.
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
 * The first reads of the variables that the step changes. A piece that only read them would take them for fixed
 * weights, and store a packed form of each new value.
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

/** The nodes of each piece. Exchanges stay in the order of the trace, which is the same on all replicas. */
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

/** Constants and shapes are repeated in each piece, whose compiler needs their values. */
const knownValue = (tensor: SymbolicTensor): Tensor | undefined => tensor.info().value;

export function cutAtExchanges(step: FunctionGraph): Piece[] {
  const exchanges = step.body.filter(({ op }) => isExchange(op));
  const groups = groupNodes(step, exchanges);
  const neededLater = new Set<SymbolicTensor>();

  const pieceOf = (body: readonly Operation[], exchange: Operation | undefined): Piece => {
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

  // From the last to the first, so that it is known what each must hand on.
  const pieces: Piece[] = [];
  for (let i = groups.length - 1; i >= 0; i--) pieces[i] = pieceOf(groups[i], exchanges[i - 1]);
  return pieces;
}
