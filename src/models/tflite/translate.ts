// Turns a file's subgraphs into ops, by dispatching them while a graph is traced.

import { fromValues } from "../../core/create.ts";
import { currentContext } from "../../core/dispatch.ts";
import { type Content, isHandle, isInteger } from "../../core/dtypes.ts";
import { blank } from "../../core/elements.ts";
import { blame, dataLoss, resourceExhausted, StatusError, unimplemented } from "../../core/errors.ts";
import { relaxShapes } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import {
  entryAt,
  type LiteFile,
  type LiteOperator,
  type LiteSubgraph,
  type LiteTensor,
} from "../../formats/tflite/file.ts";
import type { Options } from "../../formats/tflite/schema.ts";
import type { Tracer } from "../../graph/tracer.ts";
import { Fill } from "../../ops/array/shapes.ts";
import { Identity } from "../../ops/basic.ts";
import { AssignVariableOp, ReadVariableOp, VarHandleOp } from "../../ops/state/variables.ts";
import { translationOf } from "./operators/index.ts";
import { isQuantized, quantize, zeroPointOf } from "./quantization.ts";
import { OperatorSite, type Surroundings, type Translation } from "./site.ts";

/** Each call of a subgraph is translated anew, so nested calls could otherwise take exponential time. */
const MAX_OPERATORS = 2 ** 20;

const keyOf = ({ container, shared_name }: Options<"VarHandle">): string => JSON.stringify([container, shared_name]);

/** The file does not declare what its variables hold, so that is taken from the values that are read and written. */
function variablesOf({ subgraphs }: LiteFile): Map<string, Content> {
  const contents = new Map<string, Content>();
  const keys = new Map<LiteTensor | undefined, string>();
  for (const operator of subgraphs.flatMap(({ operators }) => operators)) {
    const { name, inputs, outputs } = operator;
    if (name === "VAR_HANDLE") keys.set(outputs[0], keyOf(operator.options("VarHandle")));
    const value = name === "READ_VARIABLE" ? outputs[0] : name === "ASSIGN_VARIABLE" ? inputs[1] : undefined;
    const key = keys.get(inputs[0]);
    if (!value || key === undefined) continue;
    const { dtype, signature } = value;
    contents.set(key, { dtype, shape: relaxShapes((contents.get(key) ?? { shape: signature }).shape, signature) });
  }
  return contents;
}

/** Quantises a real result whose output is quantised, and checks its dtype. */
function asDeclared(result: Tensor, output: LiteTensor): Tensor {
  if (result.dtype === output.dtype) return result;
  if (result.dtype === "float32" && isQuantized(output)) return quantize(result, output);
  // Older converters gave a handle the dtype int32.
  if (isHandle(result.dtype) && isInteger(output.dtype)) return result;
  throw dataLoss(`it gives ${result.dtype}, but ${output.name} is ${output.dtype}.`);
}

export class Translator implements Surroundings {
  /** The subgraphs that CALL_ONCE names. */
  readonly initializers = new Set<LiteSubgraph>();
  readonly #file: LiteFile;
  readonly #variables: Map<string, Content>;
  readonly #stateNames = new Map<LiteTensor, string>();
  readonly #active = new Set<LiteSubgraph>();
  #operatorsLeft = MAX_OPERATORS;

  constructor(file: LiteFile) {
    this.#file = file;
    this.#variables = variablesOf(file);
  }

  subgraph(index: number): LiteSubgraph {
    return entryAt(this.#file.subgraphs, index, "subgraph");
  }

  call(subgraph: number, inputs: readonly Tensor[]): Tensor[] {
    return this.run(this.subgraph(subgraph), inputs);
  }

  callAtLoad(subgraph: number): void {
    this.initializers.add(this.subgraph(subgraph));
  }

  variable(name: Options<"VarHandle">): Tensor {
    const { dtype, shape } = this.#variables.get(keyOf(name)) ?? { dtype: "float32", shape: null };
    return VarHandleOp({}, { container: name.container, shared_name: name.shared_name || "variable", dtype, shape });
  }

  #handleOf(state: LiteTensor): Tensor {
    const shared_name = this.#stateNames.get(state) ?? `state ${this.#stateNames.size}`;
    this.#stateNames.set(state, shared_name);
    return VarHandleOp({}, { shared_name, dtype: state.dtype, shape: state.shape });
  }

  writeState(state: LiteTensor, value: Tensor): void {
    if (state.isState) AssignVariableOp({ resource: this.#handleOf(state), value });
  }

  /** Sets the states that the subgraphs so far have used to zero. */
  resetStates(): void {
    for (const state of this.#stateNames.keys())
      this.writeState(
        state,
        Fill({ dims: fromValues(state.shape, "int32"), value: fromValues(zeroPointOf(state), state.dtype) }),
      );
  }

  run(subgraph: LiteSubgraph, inputs: readonly Tensor[]): Tensor[] {
    if (this.#active.has(subgraph)) throw unimplemented(`the subgraph ${subgraph.name} calls itself.`);
    if (inputs.length !== subgraph.inputs.length)
      throw dataLoss(
        `the subgraph ${subgraph.name} takes ${subgraph.inputs.length} inputs, but is given ${inputs.length}.`,
      );
    this.#active.add(subgraph);
    const values = new Map(subgraph.inputs.map((input, i) => [input, inputs[i]]));
    for (const operator of subgraph.operators) {
      const label = `${operator.outputs[0]?.name ?? ""} (${operator.name})`.trim();
      try {
        const results = this.#translate(operator, label, values);
        for (const [i, output] of operator.outputs.entries()) values.set(output, results[i]);
      } catch (error) {
        throw blame(
          error instanceof StatusError ? error : dataLoss("its inputs or options are malformed.", { cause: error }),
          label,
        );
      }
    }
    this.#active.delete(subgraph);
    return subgraph.outputs.map((output) => this.#valueOf(output, values));
  }

  #valueOf(tensor: LiteTensor, values: ReadonlyMap<LiteTensor, Tensor>): Tensor {
    const value = values.get(tensor) ?? tensor.constant;
    if (value) return value;
    if (tensor.isState) return ReadVariableOp({ resource: this.#handleOf(tensor) }, { dtype: tensor.dtype });
    // An empty constant has an empty buffer, as a tensor that is computed does.
    if (tensor.shape.includes(0)) return blank(tensor.dtype, tensor.shape);
    throw dataLoss(`nothing gives the tensor ${tensor.name} a value.`);
  }

  #translate(operator: LiteOperator, label: string, values: ReadonlyMap<LiteTensor, Tensor>): Tensor[] {
    if (--this.#operatorsLeft < 0) throw resourceExhausted(`the model calls over ${MAX_OPERATORS} operators.`);
    const tracer = currentContext().handler as Tracer;
    const { graph } = tracer;
    const { scope } = graph;
    // The prefix shows in the errors of a run, and leaves the file's own names to the file's tensors.
    graph.scope = { ...scope, prefix: `${label}/` };
    const inputs = operator.inputs.map((input) => input && this.#valueOf(input, values));
    const results = [(translationOf(operator) as Translation)(new OperatorSite(operator, inputs, this))].flat();
    if (results.length < operator.outputs.length)
      throw dataLoss(`it gives ${results.length} outputs, not ${operator.outputs.length}.`);
    const outputs = operator.outputs.map((output, i) => tracer.adopt(asDeclared(results[i], output)));
    graph.scope = scope;
    return outputs.map(
      (output, i) =>
        graph.add(Identity.op, [output], { T: output.dtype }, { name: operator.outputs[i].name }).outputs[0],
    );
  }
}
