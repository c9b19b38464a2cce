// A graph, its nodes, and the tensors that connect them.

import type { Attrs, AttrValue } from "../core/attrs.ts";
import { describeValue, type Values } from "../core/create.ts";
import { DeviceSpec, mergeDeviceNames } from "../core/device-spec.ts";
import { getOp } from "../core/dispatch.ts";
import { type DType, isHandle } from "../core/dtypes.ts";
import { blame, failedPrecondition, invalidArgument, notFound } from "../core/errors.ts";
import {
  formatShape,
  mergeShapes,
  type PartialShape,
  type ShapeLike,
  shapesCompatible,
  toPartialShape,
} from "../core/shape.ts";
import { bindCall } from "../core/signature.ts";
import { type HostTensor, Tensor, type TensorInfo } from "../core/tensor.ts";
import type { GraphDef } from "../formats/protos/graph_pb.ts";
import type { NodeDef } from "../formats/protos/node_def_pb.ts";
import type { DefinedOp } from "../ops/define.ts";
import type { ImportedFunction, Library } from "./exchange/library.ts";
import { colocationExtras, readExtra } from "./extras.ts";
import { inferLeniently, inferWithValues, unknownOutputs } from "./inference.ts";
import { hasBackEdge, inDependencyOrder, predecessorsOf } from "./order.ts";
import { functionsOf, UnsupportedOp } from "./unsupported.ts";

/** @internal */
export { valueFromParts } from "./inference.ts";

/** A function that a graph can call, or give to an op such as `If` as an attribute. */
export interface GraphFunction {
  readonly name: string;
  /** Runs the function, or adds a call of it to the graph that is being built. */
  call(...args: readonly (Tensor | Values)[]): Tensor[];
}

/** The value of an attribute that is not a list. */
export type SingleAttribute = string | number | bigint | boolean | ShapeLike | Tensor | { readonly name: string };

/** The value of a node's attribute. A dtype is given by its name, and a function as a `GraphFunction`. */
export type Attribute = SingleAttribute | readonly SingleAttribute[];

/** An output of a node. It has a dtype and a partial shape, and a value only when the graph runs. */
export class SymbolicTensor<D extends DType = DType> extends Tensor<D> {
  readonly operation: Operation;
  readonly index: number;
  #info: TensorInfo;
  #assertedShape: PartialShape = null;

  /** @internal */
  constructor(operation: Operation, index: number, info: TensorInfo) {
    super(info.dtype as D, info.shape);
    this.operation = operation;
    this.index = index;
    this.#info = info;
  }

  get name(): string {
    return `${this.operation.name}:${this.index}`;
  }

  /** The nodes that read this tensor. */
  consumers(): Operation[] {
    return this.operation.graph.dependentsOf(this.operation).filter(({ inputs }) => inputs.includes(this));
  }

  /** Adds to what is known of the shape, for the nodes that are added from now on. A contradiction is refused. */
  setShape(shape: ShapeLike): void {
    const given = toPartialShape(shape);
    mergeShapes(this.staticShape, given, `${this.name} and what is set for it`);
    this.#assertedShape = mergeShapes(this.#assertedShape, given, this.name);
    this.describe(this.#info);
  }

  /**
   * What was inferred, with what `setShape` has added.
   * @internal
   */
  refine(info: TensorInfo): TensorInfo {
    if (!shapesCompatible(info.shape, this.#assertedShape)) return info;
    return { ...info, shape: mergeShapes(info.shape, this.#assertedShape, this.name) };
  }

  /** @internal */
  describe(info: TensorInfo): void {
    this.#info = this.refine(info);
    Object.assign(this, { staticShape: this.#info.shape });
  }

  /** @internal */
  override info(): TensorInfo {
    return this.#info;
  }

  /** @internal */
  host(): HostTensor<D> {
    throw failedPrecondition(
      `${this.name} is a symbolic tensor, which has no value while its function is traced, nor afterwards. ` +
        "Return it from the function and read the result, or fetch it in a Session.",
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
  #device: string;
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
    this.#device = options.device ?? "";
    this.#inputs = inputs;
    this.#controlInputs = options.controlInputs ?? [];
    const infos = options.outputs ?? inferWithValues(op, inputs.map(infoOf), attrs);
    this.outputs = infos.map((info, index) => new SymbolicTensor(this, index, info));
  }

  /** The name of the op, such as `"MatMul"`. */
  get type(): string {
    return this.op.name;
  }

  /** The tensors that the node reads. Those of a list follow one another. */
  get inputs(): readonly SymbolicTensor[] {
    return this.#inputs;
  }

  /** The nodes that must have run before this one. */
  get controlInputs(): readonly Operation[] {
    return this.#controlInputs;
  }

  /** The nodes that have this one as a control input. */
  get controlOutputs(): Operation[] {
    return this.graph.dependentsOf(this).filter(({ controlInputs }) => controlInputs.includes(this));
  }

  /** The device that was asked for, whole or in part; empty for any. */
  get device(): string {
    return this.#device;
  }

  /** The attributes that the node has, with those that took their defaults. */
  get attrNames(): string[] {
    return [...Object.keys(this.#declaredAttrs), ...Object.keys(this.extras?.attr ?? {})];
  }

  get #declaredAttrs(): Attrs {
    return this.op instanceof UnsupportedOp ? {} : this.attrs;
  }

  getAttr(name: string): Attribute {
    const attrs = this.#declaredAttrs;
    const value = Object.hasOwn(attrs, name) ? attrs[name] : readExtra(this.extras, name);
    if (value === undefined) throw invalidArgument(`Node ${this.name} has no attribute ${JSON.stringify(name)}.`);
    return value;
  }

  /** Makes the node read another tensor, of the same dtype and a compatible shape. Later shapes are inferred anew. */
  updateInput(index: number, replacement: Tensor): void {
    forNode(this.name, this.type, () => {
      const old = this.#inputs[index];
      if (!old) throw invalidArgument(`has ${this.#inputs.length} inputs, so there is none at ${index}.`);
      const tensor = this.graph.checkTensor(replacement);
      if (tensor.dtype !== old.dtype || !shapesCompatible(tensor.staticShape, old.staticShape)) {
        throw invalidArgument(`input ${index} is ${old}, which ${tensor} cannot replace.`);
      }
      this.#change(this.#inputs.with(index, tensor), this.#controlInputs);
    });
    this.graph.inferFrom(this);
  }

  addControlInput(operation: Operation): void {
    this.graph.checkOperation(operation);
    if (!this.#controlInputs.includes(operation)) this.#change(this.#inputs, [...this.#controlInputs, operation]);
  }

  setDevice(device: string): void {
    this.#device = DeviceSpec.fromString(device).toString();
    this.graph.noteChange(this);
  }

  #change(inputs: readonly SymbolicTensor[], controlInputs: readonly Operation[]): void {
    const changed = { type: this.type, inputs, controlInputs };
    // Only for the error that a cycle raises.
    inDependencyOrder<Operation>([this], (node) => predecessorsOf(node === this ? changed : node));
    this.connect(inputs, controlInputs);
    this.graph.noteChange(this);
  }

  /**
   * Replaces the edges unchecked. A loop's back edge is made so, once the node that it starts from exists.
   * @internal
   */
  connect(inputs: readonly SymbolicTensor[], controlInputs = this.#controlInputs): void {
    this.#inputs = inputs;
    this.#controlInputs = controlInputs;
  }

  /** One line, such as `sum = AddV2(x:0, y:0) {T: float32} -> float32 [2]`. */
  toString(): string {
    const edges = [...this.#inputs.map(({ name }) => name), ...this.#controlInputs.map(({ name }) => `^${name}`)];
    const attrs = Object.entries(this.#declaredAttrs).map(([name, value]) => `${name}: ${formatAttribute(value)}`);
    const outputs = this.outputs.map(({ dtype, staticShape }) => `${dtype} ${formatShape(staticShape)}`);
    return [
      `${this.name} = ${this.type}(${edges.join(", ")})`,
      attrs.length > 0 && `{${attrs.join(", ")}}`,
      outputs.length > 0 && `-> ${outputs.join(", ")}`,
      this.#device && `on ${this.#device}`,
    ]
      .filter(Boolean)
      .join(" ");
  }
}

function formatAttribute(value: AttrValue): string {
  if (Array.isArray(value)) return `[${value.map(formatAttribute).join(", ")}]`;
  if (value instanceof Tensor) return `<${value.dtype} ${formatShape(value.staticShape)}>`;
  if (value === null) return "?";
  return typeof value === "object" ? (value as GraphFunction).name : String(value) || '""';
}

/** What `Graph.addOperation` takes besides the op and its inputs. */
export interface OperationOptions {
  /** By default, the op's name. One that is taken gets a number after it. */
  readonly name?: string;
  /** Those that the inputs imply, or that have defaults, may be left out. */
  readonly attrs?: Readonly<Record<string, Attribute>>;
  /** Nodes that must run first. */
  readonly controlInputs?: readonly Operation[];
  readonly device?: string;
  /** Nodes whose device this one must share. */
  readonly colocateWith?: readonly Operation[];
}

/** An input of an op. A list is an array of tensors. Eager tensors and plain values become constants. */
export type OperationInput = Tensor | Values | readonly (Tensor | Values)[];

/**
 * What the nodes that are being added have in common.
 * @internal
 */
export interface Scope {
  readonly prefix: string;
  readonly device: string;
}

const NODE_NAME = /^[A-Za-z0-9.][\w.\-/>]*$/;

/** @internal */
export function checkNodeName(name: string): string {
  if (typeof name === "string" && NODE_NAME.test(name)) return name;
  throw invalidArgument(`${describeValue(name)} cannot name a node. Use letters and digits, and then also _ . - / >.`);
}

/** Nodes, and the edges between them. A `Session` runs it. */
export class Graph {
  readonly #operations: Operation[] = [];
  readonly #byName = new Map<string, Operation>();
  readonly #nameCounts = new Map<string, number>();
  readonly #scopes = new Set<string>();
  /** Who depends on each of the first `#indexed` nodes. It is kept only once someone asks. */
  readonly #dependents = new Map<Operation, Set<Operation>>();
  #indexed = 0;
  /**
   * The nodes that were changed after they were added, in the order of the changes.
   * @internal
   */
  readonly changes: Operation[] = [];
  /** @internal */
  scope: Scope = { prefix: "", device: "" };
  /**
   * The placeholders that stand for eager handles, such as those of variables.
   * @internal
   */
  readonly captures = new Map<SymbolicTensor, Tensor>();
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

  /** Adds a node by the name of its op. `inputs` has one entry for each input that the op declares. */
  addOperation(type: string, inputs: readonly OperationInput[] = [], options: OperationOptions = {}): Operation {
    const { name = type, controlInputs = [], colocateWith = [], device = "" } = options;
    return forNode(name, type, () => {
      const op = getOp(type) as DefinedOp;
      const { inputs: operands, attrs } = bindCall(op, inputs, options.attrs);
      checkNodeName(name);
      for (const other of [...controlInputs, ...colocateWith]) this.checkOperation(other);
      for (const operand of operands) {
        if (operand instanceof SymbolicTensor || isHandle(operand.dtype)) this.checkTensor(operand);
      }
      // Before any constant is added, so that a refusal leaves the graph as it was.
      const outputs = inferWithValues(op, operands.map(infoOf), attrs);
      const placed = { device: DeviceSpec.fromString(device).toString(), extras: colocationExtras(colocateWith) };
      const tensors = operands.map((operand, i) =>
        operand instanceof SymbolicTensor ? operand : this.#addConstant(operand.host(), `${name}/input_${i}`),
      );
      return this.add(op, tensors, attrs, { name, controlInputs: [...controlInputs], outputs, ...placed });
    });
  }

  #addConstant(value: HostTensor, name: string): SymbolicTensor {
    return this.add(getOp("Const") as DefinedOp, [], { value, dtype: value.dtype }, { name }).outputs[0];
  }

  /** Adds a tensor whose value each run must feed. In `shape`, `null` is any size; with no shape, any rank fits. */
  placeholder<D extends DType>(dtype: D, options: { shape?: ShapeLike; name?: string } = {}): SymbolicTensor<D> {
    const { name, shape = null } = options;
    return this.addOperation("Placeholder", [], { name, attrs: { dtype, shape } }).outputs[0] as SymbolicTensor<D>;
  }

  /** The `GraphFunction`s that were imported, added or given to nodes, with all that they call. */
  get functions(): GraphFunction[] {
    const used = this.#operations.flatMap(functionsOf).flatMap((fn) => (fn as Partial<ImportedFunction>).library ?? []);
    return [...new Set([...this.libraries, ...used])].flatMap((library) => library.functions);
  }

  /** Makes a function part of the graph's library, so that it is exported even if no node uses it. */
  addFunction(fn: GraphFunction): void {
    const { library } = fn as Partial<ImportedFunction>;
    if (!library) throw invalidArgument(`Expected a GraphFunction, but this is ${describeValue(fn)}.`);
    if (!this.libraries.includes(library)) this.libraries.push(library);
  }

  /** A line for each node. */
  toString(): string {
    return this.#operations.join("\n");
  }

  /**
   * Adds a node whose inputs and attributes have been bound.
   * @internal
   */
  add(op: DefinedOp, inputs: readonly SymbolicTensor[], attrs: Attrs, options: NodeOptions = {}): Operation {
    const { prefix, device } = this.scope;
    const name = this.#uniqueName(prefix + (options.name ?? op.name), this.#byName);
    const placed = device ? { ...options, device: mergeDeviceNames(device, options.device ?? "") } : options;
    const operation = new Operation(this, name, op, inputs, attrs, placed);
    this.#operations.push(operation);
    this.#byName.set(name, operation);
    return operation;
  }

  /**
   * The full name for a new scope within the open one.
   * @internal
   */
  uniqueScope(name: string): string {
    const unique = this.#uniqueName(this.scope.prefix + name, this.#scopes);
    this.#scopes.add(unique);
    return unique;
  }

  #uniqueName(base: string, taken: { has(name: string): boolean }): string {
    let [name, count] = [base, this.#nameCounts.get(base) ?? 0];
    while (taken.has(name)) name = `${base}_${++count}`;
    if (count > 0) this.#nameCounts.set(base, count);
    return name;
  }

  /** @internal */
  checkTensor(tensor: unknown): SymbolicTensor {
    if (tensor instanceof SymbolicTensor && tensor.operation.graph === this) return tensor;
    const found = tensor instanceof SymbolicTensor ? tensor.name : describeValue(tensor);
    throw invalidArgument(`${found} is not a tensor of this graph.`);
  }

  /** @internal */
  checkOperation(operation: unknown): Operation {
    if (operation instanceof Operation && operation.graph === this) return operation;
    const found = operation instanceof Operation ? operation.name : describeValue(operation);
    throw invalidArgument(`${found} is not a node of this graph.`);
  }

  /** @internal */
  noteChange(operation: Operation): void {
    this.changes.push(operation);
    this.#dependents.clear();
    this.#indexed = 0;
  }

  /**
   * The nodes with an edge of either kind from this one.
   * @internal
   */
  dependentsOf(operation: Operation): Operation[] {
    for (const node of this.#operations.slice(this.#indexed)) {
      for (const source of [...node.inputs.map((input) => input.operation), ...node.controlInputs]) {
        this.#dependents.set(source, (this.#dependents.get(source) ?? new Set()).add(node));
      }
    }
    this.#indexed = this.#operations.length;
    return [...(this.#dependents.get(operation) ?? [])];
  }

  /**
   * Infers the shapes anew, of a node and of all that depend on it.
   * @internal
   */
  inferFrom(start: Operation): void {
    const stale = new Set([start]);
    for (const node of stale) for (const dependent of this.dependentsOf(node)) stale.add(dependent);
    for (const node of inDependencyOrder(stale, (other) => predecessorsOf(other).filter((from) => stale.has(from)))) {
      const { op, inputs, attrs, outputs } = node;
      const infos = hasBackEdge(node) ? unknownOutputs(op, attrs) : inferLeniently(op, inputs.map(infoOf), attrs);
      for (const [i, output] of outputs.entries()) output.describe(infos[i]);
    }
  }
}

/** @internal */
export const infoOf = (tensor: Tensor): TensorInfo => tensor.info();

/**
 * Runs a step, and names the node in its error.
 * @internal
 */
export function forNode<T>(name: string, type: string, step: () => T): T {
  try {
    return step();
  } catch (error) {
    throw blame(error, `Node ${name} (${type})`);
  }
}
