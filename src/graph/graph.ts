import type { Attrs } from "../core/attrs.ts";
import { isInteger } from "../core/dtypes.ts";
import { fromNumbers } from "../core/elements.ts";
import { failedPrecondition, StatusError } from "../core/errors.ts";
import { formatShape, isFullyKnown, MAX_RANK, partialSizeOf, type Shape } from "../core/shape.ts";
import { type HostTensor, Tensor, type TensorInfo } from "../core/tensor.ts";
import type { DefinedOp } from "../ops/define.ts";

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

export interface NodeOptions {
  readonly name?: string;
  /** Nodes that must have run first. */
  readonly controlInputs?: readonly Operation[];
  /** Takes the place of what the op's shape function would give. */
  readonly outputs?: readonly TensorInfo[];
}

/** A node of a graph: one call of an op. */
export class Operation {
  readonly graph: Graph;
  readonly name: string;
  readonly op: DefinedOp;
  readonly inputs: readonly SymbolicTensor[];
  readonly controlInputs: readonly Operation[];
  readonly attrs: Attrs;
  readonly outputs: readonly SymbolicTensor[];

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
    this.inputs = inputs;
    this.controlInputs = options.controlInputs ?? [];
    this.attrs = attrs;
    const infos =
      options.outputs ??
      inferWithValues(
        op,
        inputs.map((input) => input.info()),
        attrs,
      );
    this.outputs = infos.map((info, index) => new SymbolicTensor(this, index, info));
  }
}

/** Nodes, each after all that it depends on. */
export class Graph {
  readonly operations: Operation[] = [];
  readonly #nameCounts = new Map<string, number>();

  add(op: DefinedOp, inputs: readonly SymbolicTensor[], attrs: Attrs, options: NodeOptions = {}): Operation {
    const operation = new Operation(this, this.#uniqueName(options.name ?? op.name), op, inputs, attrs, options);
    this.operations.push(operation);
    return operation;
  }

  #uniqueName(base: string): string {
    const count = this.#nameCounts.get(base) ?? 0;
    this.#nameCounts.set(base, count + 1);
    return count === 0 ? base : this.#uniqueName(`${base}_${count}`);
  }
}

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
