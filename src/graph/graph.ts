import type { Attrs } from "../core/attrs.ts";
import { isInteger } from "../core/dtypes.ts";
import { fromNumbers } from "../core/elements.ts";
import { failedPrecondition, invalidArgument, notFound, StatusError } from "../core/errors.ts";
import { formatShape, isFullyKnown, MAX_RANK, partialSizeOf, type Shape } from "../core/shape.ts";
import { dtypesOf } from "../core/signature.ts";
import { type HostTensor, Tensor, type TensorInfo } from "../core/tensor.ts";
import type { GraphDef } from "../formats/protos/graph_pb.ts";
import type { NodeDef } from "../formats/protos/node_def_pb.ts";
import type { DefinedOp } from "../ops/define.ts";
import type { Library } from "./exchange/library.ts";

/** An output of a node. It has a dtype and a partial shape, and a value only when the graph runs. */
export class SymbolicTensor extends Tensor {
  readonly operation: Operation;
  readonly index: number;
  readonly #info: TensorInfo;

  constructor(operation: Operation, index: number, info: TensorInfo) {
    super(info.dtype, info.shape);
    this.operation = operation;
    this.index = index;
    this.#info = info;
  }

  get name(): string {
    return `${this.operation.name}:${this.index}`;
  }

  /** @internal */
  override info(): TensorInfo {
    return this.#info;
  }

  /** @internal */
  host(): HostTensor {
    throw failedPrecondition(
      `${this.name} is a symbolic tensor, which has no value while its function is traced, nor afterwards. ` +
        "Return it from the function and read the result.",
    );
  }

  override toString(): string {
    return `SymbolicTensor ${JSON.stringify(this.name)} ${this.dtype} ${formatShape(this.staticShape)}`;
  }
}

/** @internal */
export interface NodeOptions {
  readonly name?: string;
  /** Nodes that must have run first. */
  readonly controlInputs?: readonly Operation[];
  /** Takes the place of what the op's shape function would give. */
  readonly outputs?: readonly TensorInfo[];
  readonly device?: string;
  readonly extras?: NodeDef;
}

/** A node of a graph: one call of an op. */
export class Operation {
  readonly graph: Graph;
  readonly name: string;
  readonly outputs: readonly SymbolicTensor[];
  /** @internal */
  readonly op: DefinedOp;
  /** @internal */
  readonly attrs: Attrs;
  /**
   * What means nothing to the op, but is kept for export: `_underscore` attributes and unknown fields.
   * @internal
   */
  readonly extras: NodeDef | undefined;
  readonly device: string;
  #inputs: readonly SymbolicTensor[];
  #controlInputs: readonly Operation[];

  /** @internal */
  constructor(
    graph: Graph,
    name: string,
    op: DefinedOp,
    inputs: readonly SymbolicTensor[],
    attrs: Attrs,
    options: NodeOptions,
  ) {
    this.graph = graph;
    this.name = name;
    this.op = op;
    this.attrs = attrs;
    this.extras = options.extras;
    this.device = options.device ?? "";
    this.#inputs = inputs;
    this.#controlInputs = options.controlInputs ?? [];
    const infos = options.outputs ?? inferWithValues(op, inputs.map(infoOf), attrs);
    this.outputs = infos.map((info, index) => new SymbolicTensor(this, index, info));
  }

  /** The name of the op, such as `"MatMul"`. */
  get type(): string {
    return this.op.name;
  }

  get inputs(): readonly SymbolicTensor[] {
    return this.#inputs;
  }

  /** The nodes that must have run before this one. */
  get controlInputs(): readonly Operation[] {
    return this.#controlInputs;
  }

  /**
   * Replaces the edges unchecked. A loop's back edge is made so, once the node that it starts from exists.
   * @internal
   */
  connect(inputs: readonly SymbolicTensor[], controlInputs = this.#controlInputs): void {
    this.#inputs = inputs;
    this.#controlInputs = controlInputs;
  }
}

/** Nodes, and the edges between them. */
export class Graph {
  readonly #operations: Operation[] = [];
  readonly #byName = new Map<string, Operation>();
  readonly #nameCounts = new Map<string, number>();
  /**
   * The functions that were imported along with nodes.
   * @internal
   */
  readonly libraries: Library[] = [];
  /**
   * The versions and unknown fields of the first GraphDef that was imported.
   * @internal
   */
  header: GraphDef | undefined;

  /** The nodes, in the order in which they were added. */
  get operations(): readonly Operation[] {
    return this.#operations;
  }

  findOperation(name: string): Operation | undefined {
    return this.#byName.get(name);
  }

  /** As `findOperation`, but a missing node is NOT_FOUND. */
  getOperation(name: string): Operation {
    const operation = this.#byName.get(name);
    if (!operation) throw notFound(`The graph has no node named ${JSON.stringify(name)}.`);
    return operation;
  }

  /** The tensor `"node:1"`. A node's name alone stands for its first output. */
  getTensor(name: string): SymbolicTensor {
    const [, node, index = 0] = /^(.*?)(?::(\d+))?$/s.exec(name) as RegExpExecArray;
    const { outputs } = this.getOperation(node);
    if (Number(index) < outputs.length) return outputs[Number(index)];
    throw invalidArgument(`There is no tensor ${JSON.stringify(name)}, since ${node} has ${outputs.length} outputs.`);
  }

  /**
   * Adds a node whose inputs and attributes have been bound.
   * @internal
   */
  add(op: DefinedOp, inputs: readonly SymbolicTensor[], attrs: Attrs, options: NodeOptions = {}): Operation {
    const operation = new Operation(this, this.#uniqueName(options.name ?? op.name), op, inputs, attrs, options);
    this.#operations.push(operation);
    this.#byName.set(operation.name, operation);
    return operation;
  }

  #uniqueName(base: string): string {
    let [name, count] = [base, this.#nameCounts.get(base) ?? 0];
    while (this.#byName.has(name)) name = `${base}_${++count}`;
    if (count > 0) this.#nameCounts.set(base, count);
    return name;
  }
}

const infoOf = (tensor: Tensor): TensorInfo => tensor.info();

/** The value of a small integer tensor whose elements are all known. */
export function valueFromParts({ dtype, shape, partialValue }: TensorInfo): HostTensor | undefined {
  if (!partialValue || partialValue.includes(null) || partialSizeOf(shape) !== partialValue.length) return undefined;
  return fromNumbers(dtype, shape as Shape, partialValue as number[]);
}

/** Only such values can decide a shape, so only they are worked out while a graph is built. */
const mayDescribeShape = ({ dtype, shape }: TensorInfo): boolean =>
  (isInteger(dtype) || dtype === "bool") && (!isFullyKnown(shape) || partialSizeOf(shape) <= 2 * MAX_RANK);

function inferWithValues(op: DefinedOp, inputs: readonly TensorInfo[], attrs: Attrs): TensorInfo[] {
  if (op.name === "Const") return [(attrs.value as HostTensor).info()];
  const outputs = op.infer(inputs, attrs);
  // Another value may be fed in the default's place.
  if (op.name === "PlaceholderWithDefault") return outputs;
  const { effect, routine } = op.definition;
  const isSmall = ({ value }: TensorInfo): boolean => value !== undefined && value.size <= 2 * MAX_RANK;
  if (!effect && !routine && inputs.length > 0 && inputs.every(isSmall) && outputs.every(mayDescribeShape)) {
    try {
      return op
        .run(
          inputs.map(({ value }) => value as HostTensor),
          attrs,
        )
        .map((output) => output.info());
    } catch (error) {
      // The node may never run. If it does, it raises this again.
      if (!(error instanceof StatusError)) throw error;
    }
  }
  return outputs.map((output) => valueFromParts(output)?.info() ?? output);
}

/** The outputs of a node, with their dtypes and nothing else known. */
export const unknownOutputs = (op: DefinedOp, attrs: Attrs): TensorInfo[] =>
  dtypesOf(op.outputs, attrs).map((dtype) => ({ dtype, shape: null }));

/** What can be inferred of a node that came from a file. A fault is left for the node to raise, should it ever run. */
export function inferLeniently(op: DefinedOp, inputs: readonly SymbolicTensor[], attrs: Attrs): TensorInfo[] {
  try {
    return inferWithValues(op, inputs.map(infoOf), attrs);
  } catch {
    return unknownOutputs(op, attrs);
  }
}
