// Turns the ops that a callback dispatches into a graph.

import type { Attrs } from "../core/attrs.ts";
import { currentContext, type Handler, inContext, type Op, OUTERMOST } from "../core/dispatch.ts";
import { isHandle } from "../core/dtypes.ts";
import { failedPrecondition } from "../core/errors.ts";
import type { Shape } from "../core/shape.ts";
import { HostTensor, type Tensor, type TensorInfo } from "../core/tensor.ts";
import type { DefinedOp } from "../ops/define.ts";
import { EffectOrder } from "./effects.ts";
import type { GraphOptimizerOptions } from "./executor/options.ts";
import { Graph, type Operation, SymbolicTensor } from "./graph.ts";
import { evaluateNow } from "./interpret.ts";
import { recordOrigin } from "./origins.ts";
import { closureOf } from "./walk.ts";

/** A graph with parameters and results. */
export interface FunctionGraph {
  readonly name: string;
  /** The nodes that a call runs, in order, without the placeholders of `inputs`. */
  readonly body: readonly Operation[];
  /** The parameters, and then one placeholder for each of `captured`. */
  readonly inputs: readonly SymbolicTensor[];
  /** Handles, and tensors of enclosing traces, that the body uses. A call passes them after its arguments. */
  readonly captured: readonly Tensor[];
  readonly outputs: readonly SymbolicTensor[];
  readonly controlOutputs: readonly Operation[];
  /** Optimiser options for this function and the functions that it runs. */
  readonly options?: GraphOptimizerOptions;
  /** The shapes of the parameters in the traces that this one replaces, which tell the executor what varies. */
  readonly earlierShapes?: readonly (readonly Shape[])[];
}

let variableCount = 0;

/** How many variables have been created inside traces so far. */
export const tracedVariableCount = (): number => variableCount;

export class Tracer implements Handler {
  readonly isTracing = true;
  readonly graph: Graph;
  readonly effects = new EffectOrder();
  readonly captures = new Map<Tensor, SymbolicTensor>();
  readonly #constants = new Map<Tensor, SymbolicTensor>();
  readonly #enclosing = currentContext().handler;
  readonly #expands: boolean;

  constructor(expands: boolean, graph = new Graph()) {
    this.graph = graph;
    this.#expands = expands;
  }

  #canReach(graph: Graph): boolean {
    return graph === this.graph || (this.#enclosing instanceof Tracer && this.#enclosing.#canReach(graph));
  }

  /** Returns the tensor as one of this graph, adding a constant or a capture if it comes from outside. */
  adopt(tensor: Tensor): SymbolicTensor {
    if (tensor instanceof SymbolicTensor) {
      if (tensor.operation.graph === this.graph) return tensor;
      if (!this.#canReach(tensor.operation.graph)) {
        throw failedPrecondition(
          `${tensor.name} belongs to another trace, which has ended. Pass it in as an argument.`,
        );
      }
    }
    const isConstant = tensor instanceof HostTensor && !isHandle(tensor.dtype);
    const known = isConstant ? this.#constants : this.captures;
    const adopted =
      known.get(tensor) ??
      (isConstant ? this.graph.addConstant(tensor) : this.graph.addParameter(tensor.info(), "captured"));
    known.set(tensor, adopted);
    return adopted;
  }

  initializeVariable(value: Tensor): Tensor {
    variableCount++;
    return value instanceof SymbolicTensor ? this.#valueNow(value) : inContext(OUTERMOST, () => value.operand());
  }

  /** Computes a tensor now, by running the nodes that it depends on. */
  #valueNow(tensor: Tensor): HostTensor {
    if (!(tensor instanceof SymbolicTensor)) return tensor.host();
    if (tensor.operation.graph !== this.graph && this.#enclosing instanceof Tracer)
      return this.#enclosing.#valueNow(tensor);
    const outside = new Map([...this.captures].map(([outer, inner]) => [inner, outer]));
    return evaluateNow(tensor, (placeholder) => {
      const outer = outside.get(placeholder);
      if (outer) return this.#valueNow(outer);
      throw failedPrecondition(
        "Variable: the initial value depends on an argument of the function that is being traced, which has no " +
          "value yet. Create the variable with zeros, and assign to it.",
      );
    });
  }

  handle(called: Op, inputs: readonly Tensor[], attrs: Attrs): Tensor[] {
    const op = called as DefinedOp;
    recordOrigin(attrs);
    if (this.#expands && op.expandsOn(inputs, attrs)) {
      op.infer(
        inputs.map((input) => input.info()),
        attrs,
      );
      return op.expand(inputs, attrs);
    }
    const adopted = inputs.map((input) => this.adopt(input));
    const create = (controlInputs?: Operation[]): Operation => this.graph.add(op, adopted, attrs, { controlInputs });
    const { effect } = op.definition;
    return [...(effect ? this.effects.add(effect, inputs, create) : create()).outputs];
  }
}

/** Traces `body` on placeholders. With `expands`, composite ops are replaced by the ops that define them. */
export function trace(
  name: string,
  parameters: readonly TensorInfo[],
  body: (inputs: Tensor[]) => readonly Tensor[],
  expands = false,
): FunctionGraph {
  const tracer = new Tracer(expands);
  const placeholders = parameters.map((info) => tracer.graph.addParameter(info, "argument"));
  const outputs = inContext({ handler: tracer, recorders: [] }, () =>
    body([...placeholders]).map((result) => tracer.adopt(result.operand())),
  );
  const inputs = [...placeholders, ...tracer.captures.values()];
  const { controlOutputs } = tracer.effects;
  const fed = new Set(inputs.map(({ operation }) => operation));
  const needed = closureOf([...outputs.map((output) => output.operation), ...controlOutputs]);
  return {
    name,
    body: tracer.graph.operations.filter((node) => needed.has(node) && !fed.has(node)),
    inputs,
    captured: [...tracer.captures.keys()],
    outputs,
    controlOutputs,
  };
}
