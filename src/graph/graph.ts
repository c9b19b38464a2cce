import type { AttributeValue, Attrs } from "../core/attrs.ts";
import { describeValue, type Values } from "../core/create.ts";
import { DeviceSpec, mergeDeviceNames } from "../core/device-spec.ts";
import { getOp } from "../core/dispatch.ts";
import { type DType, isHandle } from "../core/dtypes.ts";
import { invalidArgument, notFound } from "../core/errors.ts";
import { checkOptions } from "../core/options.ts";
import type { ShapeLike } from "../core/shape.ts";
import { bindCall } from "../core/signature.ts";
import type { HostTensor, Tensor, TensorInfo } from "../core/tensor.ts";
import type { GraphDef } from "../formats/protos/graph_pb.ts";
import { Const, Placeholder } from "../ops/basic.ts";
import type { DefinedOp } from "../ops/define.ts";
import { colocationExtras } from "./extras.ts";
import { inferLeniently, inferWithValues, unknownOutputs } from "./inference.ts";
import { forNode, infoOf, type NodeOptions, Operation, SymbolicTensor } from "./operation.ts";
import type { FunctionGraph } from "./tracer.ts";
import { closureOf, functionsOf, hasBackEdge, inDependencyOrder, predecessorsOf, sourcesOf } from "./walk.ts";

export * from "./operation.ts";

/** A function that a graph can call, or give to an op such as `If` as an attribute. */
export interface GraphFunction {
  readonly name: string;
  /** Runs the function, or adds a call of it to the graph that is being built. */
  call(...args: readonly (Tensor | Values)[]): Tensor[];
}

/**
 * Functions that were read from one file, and may call one another.
 * @internal
 */
export interface FunctionLibrary {
  readonly functions: readonly (GraphFunction & FunctionGraph)[];
}

const libraryOf = (fn: object): FunctionLibrary | undefined => (fn as { library?: FunctionLibrary }).library;

/** What `Graph.addOperation` takes besides the op and its inputs. */
export interface OperationOptions {
  /** Defaults to the op's name. If the name is taken, a number is added. */
  readonly name?: string;
  /** An attribute may be left out if it has a default or follows from the inputs. */
  readonly attrs?: Readonly<Record<string, AttributeValue>>;
  /** Nodes that must run first. */
  readonly controlInputs?: readonly Operation[];
  readonly device?: string;
  /** Nodes whose device this one must share. */
  readonly colocateWith?: readonly Operation[];
}

/** An input of an op. A list is an array of tensors. Eager tensors and plain values become constants. */
export type OperationInput = Tensor | Values | readonly (Tensor | Values)[];

/**
 * The name prefix and the device that new nodes get.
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
  /**
   * Imports the node with this name. It is set only for a graph that is imported on demand.
   * @internal
   */
  importMissing: ((name: string) => void) | undefined;
  readonly #byName = new Map<string, Operation>();
  readonly #nameCounts = new Map<string, number>();
  readonly #scopes = new Set<string>();
  /** The dependents of each node, among the first `#indexed` nodes. It is built on first use. */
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
  readonly libraries: FunctionLibrary[] = [];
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
    if (!this.#byName.has(name)) this.importMissing?.(name);
    return this.#byName.get(name);
  }

  /** As `findOperation`, but a missing node is NOT_FOUND. */
  getOperation(name: string): Operation {
    const operation = this.findOperation(name);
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
    checkOptions("Graph.addOperation", options, ["name", "attrs", "controlInputs", "device", "colocateWith"]);
    const { name = type, controlInputs = [], colocateWith = [], device = "" } = options;
    return forNode(name, type, () => {
      const op = getOp(type) as DefinedOp;
      if (!Array.isArray(inputs))
        throw invalidArgument(`the inputs must be an array, but are ${describeValue(inputs)}.`);
      const { inputs: operands, attrs } = bindCall(op, inputs, options.attrs);
      checkNodeName(name);
      for (const other of [...controlInputs, ...colocateWith]) this.checkOperation(other);
      for (const operand of operands) {
        if (operand instanceof SymbolicTensor || isHandle(operand.dtype)) this.checkTensor(operand);
      }
      // Infer before adding any constant, so that an error leaves the graph unchanged.
      const outputs = inferWithValues(op, operands.map(infoOf), attrs);
      const placed = { device: DeviceSpec.fromString(device).toString(), extras: colocationExtras(colocateWith) };
      const tensors = operands.map((operand, i) =>
        operand instanceof SymbolicTensor ? operand : this.addConstant(operand.host(), `${name}/input_${i}`),
      );
      return this.add(op, tensors, attrs, { name, controlInputs: [...controlInputs], outputs, ...placed });
    });
  }

  /** @internal */
  addConstant(value: HostTensor, name?: string): SymbolicTensor {
    return this.add(Const.op, [], { value, dtype: value.dtype }, { name }).outputs[0];
  }

  /** @internal */
  addParameter({ dtype, shape, content }: TensorInfo, name: string): SymbolicTensor {
    return this.add(Placeholder.op, [], { dtype, shape }, { name, outputs: [{ dtype, shape, content }] }).outputs[0];
  }

  /** Adds a tensor whose value each run must feed. In `shape`, `null` is any size; with no shape, any rank fits. */
  placeholder<D extends DType>(dtype: D, options: { shape?: ShapeLike; name?: string } = {}): SymbolicTensor<D> {
    checkOptions("Graph.placeholder", options, ["shape", "name"]);
    const { name, shape = null } = options;
    return this.addOperation(Placeholder.op.name, [], { name, attrs: { dtype, shape } })
      .outputs[0] as SymbolicTensor<D>;
  }

  /** The `GraphFunction`s that were imported, added or given to nodes, with all that they call. */
  get functions(): GraphFunction[] {
    const used = this.#operations.flatMap(functionsOf).flatMap((fn) => libraryOf(fn) ?? []);
    return [...new Set([...this.libraries, ...used])].flatMap((library) => library.functions);
  }

  /** Makes a function part of the graph's library, so that it is exported even if no node uses it. */
  addFunction(fn: GraphFunction): void {
    const library = libraryOf(fn);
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
   * Returns a unique full name for a new scope inside the current one.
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
   * The nodes that have a data edge or a control edge from this one.
   * @internal
   */
  dependentsOf(operation: Operation): Operation[] {
    for (const node of this.#operations.slice(this.#indexed)) {
      for (const source of sourcesOf(node)) {
        this.#dependents.set(source, (this.#dependents.get(source) ?? new Set()).add(node));
      }
    }
    this.#indexed = this.#operations.length;
    return [...(this.#dependents.get(operation) ?? [])];
  }

  /**
   * Infers the shapes of a node, and of all that depend on it, again.
   * @internal
   */
  inferFrom(start: Operation): void {
    const stale = closureOf([start], (node) => this.dependentsOf(node));
    for (const node of inDependencyOrder(stale, (other) => predecessorsOf(other).filter((from) => stale.has(from)))) {
      const { op, inputs, attrs, outputs } = node;
      const infos = hasBackEdge(node) ? unknownOutputs(op, attrs) : inferLeniently(op, inputs.map(infoOf), attrs);
      for (const [i, output] of outputs.entries()) output.describe(infos[i]);
    }
  }
}

/** @internal */
export function checkGraph(graph: Graph): void {
  if (!(graph instanceof Graph)) throw invalidArgument(`Expected a tf.Graph, but this is ${describeValue(graph)}.`);
}
