// Matches the names and values of a call to a signature, and to the tensors of the model's graph.

import { fromValues } from "../core/create.ts";
import { isFloat, isInteger } from "../core/dtypes.ts";
import { blame, invalidArgument, type StatusError } from "../core/errors.ts";
import { transferOf } from "../core/placement.ts";
import { formatShape, shapesCompatible } from "../core/shape.ts";
import type { Suspension } from "../core/suspension.ts";
import { type HostTensor, Tensor } from "../core/tensor.ts";
import type { Operation, SymbolicTensor } from "../graph/graph.ts";
import { type Cut, neededNodes } from "../graph/prune.ts";
import { convertDType } from "./convert.ts";
import {
  defaultSignatureName,
  dtypeShownBy,
  type GraphSignature,
  type ModelFormat,
  type ModelSource,
  type Port,
  signatureOf,
} from "./source.ts";

/** The formats whose inputs and outputs have an order. */
const ORDERED_FORMATS: readonly ModelFormat[] = ["keras", "tflite"];

const NO_SIGNATURE: GraphSignature = { inputs: new Map(), outputs: new Map() };

/** One way of calling a model: a signature, and the names of the inputs and of the outputs. */
export class Binding {
  readonly signatureName: string;
  readonly outputNames: readonly string[];
  readonly cut: Required<Cut>;
  /** The nodes of the model's graph that the call runs. */
  readonly nodes: readonly Operation[];
  readonly #source: ModelSource;
  readonly #signature: GraphSignature;
  readonly #inputs: readonly (readonly [string, Port])[];
  readonly #fixedValues: readonly HostTensor[];
  readonly #blankResults: Record<string, Tensor | undefined>;

  constructor(source: ModelSource, inputNames: readonly string[], name?: string, outputNames?: readonly string[]) {
    // A graph's tensors can be fetched by name even where no signature is the default.
    const hasDefault = source.signatures.has(defaultSignatureName(source.format, [...source.signatures.keys()]));
    [this.signatureName, this.#signature] =
      name === undefined && outputNames && !hasDefault ? ["", NO_SIGNATURE] : signatureOf(source, name);
    this.#source = source;
    const { inputs, outputs, targets = [] } = this.#signature;
    this.outputNames = [...(outputNames ?? outputs.keys())];
    this.#blankResults = Object.fromEntries(this.outputNames.map((output) => [output, undefined]));
    this.#inputs = inputNames.map((input) => [input, this.#find(inputs, input, "input")]);

    const given = this.#inputs.map(([, { tensor }]) => tensor);
    const fixed = new Map(source.fixedFeeds);
    for (const { tensor, defaultValue } of inputs.values()) if (defaultValue) fixed.set(tensor, defaultValue);
    for (const tensor of given) fixed.delete(tensor);
    this.#fixedValues = [...fixed.values()];
    this.cut = {
      feeds: [...given, ...fixed.keys()],
      fetches: this.outputNames.map((output) => this.#find(outputs, output, "output").tensor),
      targets,
    };
    this.nodes = neededNodes(source.graph, this.cut);
    const missing = this.nodes.filter((node) => node.isPlaceholder).map((node) => this.#nameOfInput(node));
    if (missing.length > 0) throw this.#mismatch(`No value was given for ${missing.join(", ")}.`);
  }

  /** Converts the inputs to tensors, so that later changes by the caller have no effect. */
  take(given: Readonly<Record<string, unknown>>): Tensor[] {
    return this.#inputs.map(([name, port]) => {
      const value = given[name];
      return value instanceof Tensor ? value.operand() : this.#convert(name, port, value);
    });
  }

  /** The transfer of those inputs that lie on a GPU and must be converted. */
  inputTransfer(taken: readonly HostTensor[]): Suspension | undefined {
    return transferOf(taken) && transferOf(taken.filter(({ dtype }, i) => dtype !== this.#inputs[i][1].tensor.dtype));
  }

  /** A value for each of the cut's feeds. */
  values(taken: readonly HostTensor[]): HostTensor[] {
    const values = this.#inputs.map(([name, port], i) => this.#convert(name, port, taken[i]));
    return this.#fixedValues.length > 0 ? values.concat(this.#fixedValues) : values;
  }

  /** As `inputTransfer`, for the results. */
  resultTransfer(fetched: readonly HostTensor[]): Suspension | undefined {
    return (
      transferOf(fetched) && transferOf(fetched.filter(({ dtype }) => dtypeShownBy(this.#source, dtype) !== dtype))
    );
  }

  /** The values of the cut's fetches, by name. */
  results(fetched: readonly HostTensor[]): Record<string, Tensor> {
    // The copy has each name as its own key already, so that even "__proto__" is assigned as any other is.
    const results = { ...this.#blankResults };
    for (let i = 0; i < fetched.length; i++) {
      const [name, result] = [this.outputNames[i], fetched[i]];
      const dtype = dtypeShownBy(this.#source, result.dtype);
      results[name] =
        dtype === result.dtype ? result.withShape(result.dims) : convertDType(result, dtype, `The output ${name}`);
    }
    return results as Record<string, Tensor>;
  }

  #describe({ tensor, shape }: Port): string {
    return `${dtypeShownBy(this.#source, tensor.dtype)} ${formatShape(shape)}`;
  }

  #convert(name: string, port: Port, value: unknown): HostTensor {
    let tensor: HostTensor;
    try {
      tensor = value instanceof Tensor ? value.host() : fromValues(value, port.tensor.dtype);
    } catch (error) {
      throw blame(error, `The input ${name}, which must be ${this.#describe(port)}`);
    }
    const { dtype } = port.tensor;
    // Keras takes ids and pixels as integers, whatever its input declares.
    const isWidened =
      this.#source.format === "keras" && isInteger(tensor.dtype) && (isFloat(dtype) || isInteger(dtype));
    const fits = isWidened || tensor.dtype === dtype || tensor.dtype === dtypeShownBy(this.#source, dtype);
    // A TF.js signature often has the shape of the converter's sample input. TF.js checks the placeholder's shape
    // instead.
    const accepted = this.#source.format === "tfjs" ? port.tensor.staticShape : port.shape;
    if (fits && (this.#source.ignoresShapes || shapesCompatible(tensor.dims, accepted)))
      return tensor.dtype === dtype ? tensor : convertDType(tensor, dtype, `The input ${name}`);
    throw this.#mismatch(
      `The input ${name} must be ${this.#describe({ ...port, shape: accepted })}, but is ${tensor.dtype} ${formatShape(tensor.dims)}.`,
    );
  }

  /** A name is a key of the signature, with or without `:0`, a position, an alias, or else any tensor of the graph. */
  #find(ports: ReadonlyMap<string, Port>, name: string, role: string): Port {
    const port = ports.get(name) ?? ports.get(name.replace(/:0$/, "")) ?? ports.get(`${name}:0`);
    if (port) return port;
    const inOrder = [...ports.values()];
    const isPosition = ORDERED_FORMATS.includes(this.#source.format) && /^\d+$/.test(name);
    const other = (isPosition && inOrder[Number(name)]) || inOrder.find(({ alias }) => alias === name);
    if (other) return other;
    const [, node, index = 0] = /^(.*?)(?::(\d+))?$/s.exec(name) as RegExpExecArray;
    const tensor: SymbolicTensor | undefined = this.#source.graph.findOperation(node)?.outputs[Number(index)];
    if (tensor) return { tensor, shape: tensor.partialShape };
    throw this.#mismatch(`The model has no ${role} named ${JSON.stringify(name)}.`);
  }

  #nameOfInput(placeholder: Operation): string {
    const entry = [...this.#signature.inputs].find(([, { tensor }]) => tensor.operation === placeholder);
    return entry?.[0] ?? placeholder.name;
  }

  #mismatch(problem: string): StatusError {
    if (this.#signature === NO_SIGNATURE) {
      return invalidArgument(
        `${problem} Its signatures are: ${[...this.#source.signatures.keys()].join(", ") || "none"}.`,
      );
    }
    const [inputs, outputs] = [this.#signature.inputs, this.#signature.outputs].map(
      (ports) => [...ports].map(([name, port]) => `${name}: ${this.#describe(port)}`).join(", ") || "nothing",
    );
    return invalidArgument(`${problem} The signature ${this.signatureName} takes ${inputs}; it gives ${outputs}.`);
  }
}
