// Lets ordinary calls add nodes to a Graph, and gives those nodes a common name or device.

import { currentContext, EAGER, inContext } from "../core/dispatch.ts";
import type { DType } from "../core/dtypes.ts";
import { refusePromise } from "../core/errors.ts";
import { mapComponents } from "../core/nest.ts";
import { Tensor } from "../core/tensor.ts";
import { Identity } from "../ops/basic.ts";
import { checkGraph, checkNodeName, type Graph, type Scope, type SymbolicTensor } from "./graph.ts";
import { Tracer } from "./tracer.ts";

/** The same structure, with each tensor typed as one of a graph. */
export type Symbolic<T> =
  T extends Tensor<infer D extends DType>
    ? SymbolicTensor<D>
    : T extends readonly unknown[] | Readonly<Record<string, unknown>>
      ? { [K in keyof T]: Symbolic<T[K]> }
      : T;

/**
 * The graph that ops are being added to, if any.
 * @internal
 */
export function currentGraph(): Graph | undefined {
  const { handler } = currentContext();
  return handler instanceof Tracer ? handler.graph : undefined;
}

/**
 * Runs `body`, adding its ops to the graph.
 * @internal
 */
export function traceInto<T>(graph: Graph, body: (tracer: Tracer) => T): T {
  checkGraph(graph);
  if (currentGraph() === graph) return body(currentContext().handler as Tracer);
  const tracer = inContext(EAGER, () => new Tracer(false, graph));
  for (const [placeholder, handle] of graph.captures) tracer.captures.set(handle, placeholder);
  try {
    return inContext({ handler: tracer, recorders: [] }, () => body(tracer));
  } finally {
    for (const [handle, placeholder] of tracer.captures) graph.captures.set(placeholder, handle);
  }
}

/**
 * Runs a synchronous callback whose ops are added to the graph, in place of being run. As in `tf.function`, its effects
 * keep their order, and all of them happen whenever a tensor that it returned is computed.
 */
export function withGraph<T>(graph: Graph, callback: () => T): Symbolic<T> {
  return traceInto(graph, (tracer) => {
    const results = mapComponents(refusePromise(callback(), "tf.withGraph"), (leaf) =>
      leaf instanceof Tensor ? tracer.adopt(leaf.operand()) : leaf,
    );
    const { controlOutputs } = tracer.effects;
    const afterEffects = (tensor: SymbolicTensor): SymbolicTensor => {
      // Return a placeholder unchanged, so that the caller can feed it.
      if (controlOutputs.length === 0 || tensor.operation.isPlaceholder) return tensor;
      const copy = Identity({ input: tensor }) as SymbolicTensor;
      copy.operation.connect([tensor], controlOutputs);
      return copy;
    };
    return mapComponents(results, (leaf) => (leaf instanceof Tensor ? afterEffects(leaf as SymbolicTensor) : leaf));
  }) as Symbolic<T>;
}

/** @internal */
export function inScope<T>(graph: Graph, change: Partial<Scope>, body: () => T): T {
  const outer = graph.scope;
  graph.scope = { ...outer, ...change };
  try {
    return body();
  } finally {
    graph.scope = outer;
  }
}

/** Puts `name/` before the name of each node that a synchronous callback adds. It has no effect on eager ops. */
export function nameScope<T>(name: string, callback: () => T): T {
  checkNodeName(name);
  const graph = currentGraph();
  const body = (): T => refusePromise(callback(), "tf.nameScope");
  return graph ? inScope(graph, { prefix: `${graph.uniqueScope(name)}/` }, body) : body();
}
