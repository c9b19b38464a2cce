// The functions of a GraphDef. Each is read only when its body is first needed.

import type { Attrs } from "../core/attrs.ts";
import { describeValue, type Values } from "../core/create.ts";
import { callOp } from "../core/dispatch.ts";
import type { DType } from "../core/dtypes.ts";
import { invalidArgument, notFound, StatusError, unimplemented } from "../core/errors.ts";
import type { Argument } from "../core/signature.ts";
import type { Tensor } from "../core/tensor.ts";
import type { FunctionDef, FunctionDefLibrary } from "../formats/protos/function_pb.ts";
import type { OpDef_ArgDef } from "../formats/protos/op_def_pb.ts";
import { dtypeFromProto } from "../formats/tensor-proto.ts";
import { PartitionedCall, StatefulPartitionedCall } from "../graph/control-flow/calls.ts";
import { Graph, type GraphFunction, type Operation, type SymbolicTensor } from "../graph/graph.ts";
import { neededNodes } from "../graph/prune.ts";
import { lowerTf1 } from "../graph/tf1/lower.ts";
import type { FunctionGraph } from "../graph/tracer.ts";
import { refuseUnsupported } from "../graph/unsupported.ts";
import type { DefinedOp } from "../ops/define.ts";
import { NodeImporter } from "./node-importer.ts";
import { parseReference } from "./read-node.ts";
import { withDeclaredGradient } from "./stored-gradients.ts";

/** Inferring a call's shapes reads the callee, so reads nest. Beyond this depth, a call's shapes stay unknown. */
const MAX_NESTED_READS = 64;
let nestedReads = 0;

type FunctionBody = Pick<FunctionGraph, "body" | "inputs" | "outputs" | "controlOutputs">;
type TypedArgument = Argument & { readonly dtype: DType };

function readArgument({ name, type, typeAttr, numberAttr, typeListAttr, isRef }: OpDef_ArgDef): TypedArgument {
  if (typeAttr || numberAttr || typeListAttr) {
    throw unimplemented(`the type of ${name} depends on the function's attributes, which is not supported.`);
  }
  return { name, dtype: dtypeFromProto(type), isRef };
}

/** A function that came from a FunctionDef. Its parameters have unknown shapes. */
export class ImportedFunction implements FunctionGraph, GraphFunction {
  readonly name: string;
  readonly captured = [];
  declare readonly body: readonly Operation[];
  declare readonly inputs: readonly SymbolicTensor[];
  declare readonly outputs: readonly SymbolicTensor[];
  declare readonly controlOutputs: readonly Operation[];
  readonly definition: FunctionDef;
  readonly library: ImportedLibrary;
  #contents: FunctionBody | undefined;
  /**
   * The error from reading the body. It is cached, since reading it again for each call could take exponential time.
   */
  #error: StatusError | undefined;
  #isBeingRead = false;
  #isKnownSupported = false;

  constructor(definition: FunctionDef, library: ImportedLibrary) {
    this.name = definition.signature?.name ?? "";
    this.definition = definition;
    this.library = library;
    // These getters are own properties, so that `{ ...fn, outputs }` copies them as it would for any other function
    // graph.
    for (const key of ["body", "inputs", "outputs", "controlOutputs"] as const) {
      Object.defineProperty(this, key, { enumerable: true, get: () => this.#read()[key] });
    }
  }

  /** What a caller needs to know, without reading the body. */
  get signature(): { parameters: TypedArgument[]; results: TypedArgument[]; isStateful: boolean } {
    const { inputArg = [], outputArg = [], isStateful = false } = this.definition.signature ?? {};
    return { parameters: inputArg.map(readArgument), results: outputArg.map(readArgument), isStateful };
  }

  /** The op that calls this function, with the attributes that it needs. */
  get caller(): { op: DefinedOp; attrs: Attrs } {
    const { parameters, results, isStateful } = this.signature;
    const [Tin, Tout] = [parameters, results].map((args) => args.map(({ dtype }) => dtype));
    const op = (isStateful ? StatefulPartitionedCall : PartitionedCall).op;
    return {
      op: withDeclaredGradient(op, this.name, this.library),
      attrs: { Tin, Tout, f: this, config: "", config_proto: "", executor_type: "" },
    };
  }

  call(...args: readonly (Tensor | Values)[]): Tensor[] {
    if (!this.#isKnownSupported) refuseUnsupported(this);
    this.#isKnownSupported = true;
    const { op, attrs } = this.caller;
    return callOp(op, [args], attrs).outputs;
  }

  #read(): FunctionBody {
    if (this.#contents) return this.#contents;
    if (this.#error) throw new StatusError(this.#error.code, `Function ${this.name}: ${this.#error.message}`);
    if (this.#isBeingRead || nestedReads >= MAX_NESTED_READS) {
      throw unimplemented(`The shapes of ${this.name} cannot be inferred, as calls nest too deeply.`);
    }
    this.#isBeingRead = true;
    nestedReads++;
    try {
      this.#contents = this.#build();
      return this.#contents;
    } catch (error) {
      if (!(error instanceof StatusError)) throw error;
      this.#error = error;
      return this.#read();
    } finally {
      this.#isBeingRead = false;
      nestedReads--;
    }
  }

  #build(): FunctionBody {
    const { nodeDef, ret, controlRet } = this.definition;
    const { parameters, results } = this.signature;
    const graph = new Graph();
    const inputs = parameters.map(({ name, dtype }) => graph.addParameter({ dtype, shape: null }, name));
    const nodeNames = new Set(nodeDef.map(({ name }) => name));
    const named = parameters.map(({ name }, i) => [name, inputs[i]] as const);
    const importer = new NodeImporter(nodeDef, this.library, {
      tensors: new Map(named.map(([name, input]) => [`${name}:0`, input])),
      operations: new Map(
        named.filter(([name]) => !nodeNames.has(name)).map(([name, input]) => [name, input.operation]),
      ),
    });
    const returned = results.map(({ name, dtype }) => {
      if (!Object.hasOwn(ret, name)) throw invalidArgument(`returns nothing for its output ${name}.`);
      const reference = parseReference(ret[name]);
      importer.expect(reference, dtype);
      return reference;
    });
    const nodes = importer.addTo(graph);
    const outputs = returned.map((reference) => importer.tensor(reference));

    // TensorFlow also runs stateful nodes that nothing depends on. Functions older than control outputs rely on it.
    const declared = Object.values(controlRet).map((name) => importer.operation(name));
    const needed = (targets: Operation[]): Operation[] =>
      neededNodes(graph, { feeds: inputs, fetches: outputs, targets });
    const reached = new Set(needed(declared));
    const stray = nodes.filter((node) => node.op.effect === "write" && !reached.has(node));
    const controlOutputs = [...declared, ...stray];
    const body = stray.length > 0 ? needed(controlOutputs) : [...reached];
    return lowerTf1({ name: this.name, captured: [], body, inputs, outputs, controlOutputs });
  }
}

export function checkFunction(fn: GraphFunction): ImportedFunction {
  if (fn instanceof ImportedFunction) return fn;
  throw invalidArgument(`Expected a GraphFunction, but this is ${describeValue(fn)}.`);
}

/** Functions by name. */
export class ImportedLibrary {
  /** The message that the functions came from. */
  readonly definition: FunctionDefLibrary | undefined;
  readonly #functions = new Map<string, ImportedFunction>();

  constructor(definition?: FunctionDefLibrary) {
    this.definition = definition;
    for (const def of definition?.function ?? []) {
      const fn = new ImportedFunction(def, this);
      this.#functions.set(fn.name, fn);
    }
  }

  get functions(): ImportedFunction[] {
    return [...this.#functions.values()];
  }

  /** The name of the function that is declared to be another's gradient. */
  gradientNameOf(name: string): string | undefined {
    return this.definition?.gradient.find(({ functionName }) => functionName === name)?.gradientFunc;
  }

  has(name: string): boolean {
    return this.#functions.has(name);
  }

  get(name: string): ImportedFunction {
    const fn = this.#functions.get(name);
    if (!fn) throw notFound(`The library has no function named ${JSON.stringify(name)}.`);
    return fn;
  }
}
