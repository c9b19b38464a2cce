import { fromValues, type Values } from "../../core/create.ts";
import { currentContext, EAGER, type Handler, inContext, OUTERMOST } from "../../core/dispatch.ts";
import { type DType, type IndexDType, isInexact } from "../../core/dtypes.ts";
import { fromHandle } from "../../core/elements.ts";
import { failedPrecondition, invalidArgument } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import { holdsEffects, readInOrder, refuseStaleRead } from "../../core/queue.ts";
import { formatShape, type ShapeLike, toPartialShape } from "../../core/shape.ts";
import { type HostTensor, Tensor } from "../../core/tensor.ts";
import {
  ResourceScatterAdd,
  ResourceScatterDiv,
  ResourceScatterMax,
  ResourceScatterMin,
  ResourceScatterMul,
  ResourceScatterNdAdd,
  ResourceScatterNdSub,
  ResourceScatterNdUpdate,
  ResourceScatterSub,
  ResourceScatterUpdate,
} from "./slices.ts";
import {
  AssignAddVariableOp,
  AssignSubVariableOp,
  AssignVariableOp,
  ReadVariableOp,
  VariableState,
  variableOf,
} from "./variables.ts";

export interface VariableOptions<D extends DType = DType> {
  /** The dtype for plain initial values. */
  readonly dtype?: D;
  /** Whether gradient tapes watch it unasked. True by default. */
  readonly trainable?: boolean;
  readonly name?: string;
  /** The shapes that may be assigned, with `null` for any size. By default, only the initial value's. */
  readonly shape?: ShapeLike;
}

/** A variable's first value. Inside `tf.function`, it must not depend on the values of the arguments. */
export type InitialValue<D extends DType> = Tensor<D> | Values | (() => Tensor<D> | Values);

/** Changes to some rows of a variable. `IndexedSlices` are such. */
export interface RowUpdates<D extends DType = DType> {
  readonly indices: Tensor<IndexDType> | Values<number | bigint>;
  /** A row for each index, or one scalar for them all. */
  readonly values: Tensor<D> | Values;
}

/** The graph layer, which knows the open `tf.device` scopes, says here which device a new variable goes to. */
export const variablePlacement: { device(): Handler | undefined } = { device: () => undefined };

/** While a Keras layer is called, it collects here the variables that are read and that a tape would watch. */
export const variableReads: { found?: Set<Variable> } = {};

function evaluate<D extends DType>(initial: InitialValue<D>, dtype: D | undefined): Tensor<D> {
  const given = typeof initial === "function" ? inContext(OUTERMOST, initial) : initial;
  const value = given instanceof Tensor ? given : fromValues(given, dtype);
  if (dtype && value.dtype !== dtype)
    throw invalidArgument(`Variable: the dtype is ${dtype}, but the initial value is ${value.dtype}.`);
  const { handler, effects } = currentContext();
  effects?.noteInitialValue(value);
  const traced = inContext(EAGER, () => handler?.initializeVariable?.(value));
  return (traced ?? inContext(OUTERMOST, () => value.operand())) as Tensor<D>;
}

/** A tensor whose value can be replaced. Wherever it is used, it stands for its value at that moment. */
export class Variable<D extends DType = DType> extends Tensor<D> {
  readonly name: string;
  /** The `resource` tensor that raw variable ops take. */
  readonly handle: Tensor<"resource">;
  /** @internal It differs from `dtype` only for a weight that a Keras layer reads in a narrower dtype. */
  readonly storedDType: D;
  #isWatched: boolean;
  #isFrozen = false;

  constructor(initialValue: InitialValue<D>, options: VariableOptions<D> = {}) {
    checkOptions("Variable", options, ["dtype", "trainable", "name", "shape"]);
    const value = evaluate(initialValue, options.dtype);
    const shape = options.shape === undefined ? value.dims : toPartialShape(options.shape);
    super(value.dtype, shape);
    this.storedDType = value.dtype;
    this.name = options.name ?? "Variable";
    this.#isWatched = options.trainable ?? true;
    const content = { dtype: value.dtype, shape };
    const placed = variablePlacement.device()?.createVariable?.(this.name, content);
    this.handle =
      (placed as Tensor<"resource"> | undefined) ?? fromHandle("resource", new VariableState(this.name, content));
    if (!placed && value.hasArrived) variableOf(this.handle.host()).write(value.host());
    else inContext(OUTERMOST, () => AssignVariableOp({ resource: this.handle, value }));
    variablesByHandle.set(this.handle, this);
  }

  /** Whether training changes it. Gradient tapes watch it unasked unless this was set to false, or given so. */
  get trainable(): boolean {
    return this.#isWatched && !this.#isFrozen;
  }

  set trainable(trainable: boolean) {
    [this.#isWatched, this.#isFrozen] = [trainable, false];
  }

  /**
   * Follows the `trainable` of the variable's layer. As in Keras, tapes go on watching a frozen layer's weights.
   * @internal
   */
  freeze(isFrozen: boolean): void {
    this.#isFrozen = isFrozen;
  }

  /** The current value, which later assignments do not change. */
  read(): Tensor<D> {
    return ReadVariableOp({ resource: this.accessHandle() }, { dtype: this.storedDType }) as Tensor<D>;
  }

  assign(value: Tensor<D> | Values): this {
    AssignVariableOp({ resource: this.handle, value }, { dtype: this.storedDType });
    return this;
  }

  assignAdd(value: Tensor<D> | Values): this {
    AssignAddVariableOp({ resource: this.handle, value }, { dtype: this.storedDType });
    return this;
  }

  assignSub(value: Tensor<D> | Values): this {
    AssignSubVariableOp({ resource: this.handle, value }, { dtype: this.storedDType });
    return this;
  }

  /** Replaces the rows at `indices` with `values`. Of repeated indices, the last wins. */
  scatterUpdate({ indices, values }: RowUpdates<D>): this {
    ResourceScatterUpdate({ resource: this.handle, indices, updates: values }, { dtype: this.storedDType });
    return this;
  }

  /** Adds `values` to the rows at `indices`. */
  scatterAdd({ indices, values }: RowUpdates<D>): this {
    ResourceScatterAdd({ resource: this.handle, indices, updates: values }, { dtype: this.storedDType });
    return this;
  }

  /** Subtracts `values` from the rows at `indices`. */
  scatterSub({ indices, values }: RowUpdates<D>): this {
    ResourceScatterSub({ resource: this.handle, indices, updates: values }, { dtype: this.storedDType });
    return this;
  }

  /** Multiplies the rows at `indices` by `values`. */
  scatterMul({ indices, values }: RowUpdates<D>): this {
    ResourceScatterMul({ resource: this.handle, indices, updates: values }, { dtype: this.storedDType });
    return this;
  }

  /** Divides the rows at `indices` by `values`, none of which may be zero. */
  scatterDiv({ indices, values }: RowUpdates<D>): this {
    ResourceScatterDiv({ resource: this.handle, indices, updates: values }, { dtype: this.storedDType });
    return this;
  }

  /** Lowers the rows at `indices` to `values` where those are smaller. */
  scatterMin({ indices, values }: RowUpdates<D>): this {
    ResourceScatterMin({ resource: this.handle, indices, updates: values }, { dtype: this.storedDType });
    return this;
  }

  /** Raises the rows at `indices` to `values` where those are larger. */
  scatterMax({ indices, values }: RowUpdates<D>): this {
    ResourceScatterMax({ resource: this.handle, indices, updates: values }, { dtype: this.storedDType });
    return this;
  }

  /** Replaces the slices at the index tuples along the last axis of `indices`. */
  scatterNdUpdate(indices: Tensor<IndexDType> | Values<number | bigint>, updates: Tensor<D> | Values): this {
    ResourceScatterNdUpdate({ ref: this.handle, indices, updates }, { T: this.storedDType });
    return this;
  }

  /** Adds to the slices at the index tuples along the last axis of `indices`. */
  scatterNdAdd(indices: Tensor<IndexDType> | Values<number | bigint>, updates: Tensor<D> | Values): this {
    ResourceScatterNdAdd({ ref: this.handle, indices, updates }, { T: this.storedDType });
    return this;
  }

  /** Subtracts from the slices at the index tuples along the last axis of `indices`. */
  scatterNdSub(indices: Tensor<IndexDType> | Values<number | bigint>, updates: Tensor<D> | Values): this {
    ResourceScatterNdSub({ ref: this.handle, indices, updates }, { T: this.storedDType });
    return this;
  }

  /**
   * The handle, for an op that reads through it. Tapes are told first.
   * @internal
   */
  accessHandle(): Tensor<"resource"> {
    if (this.#isWatched && isInexact(this.dtype)) {
      variableReads.found?.add(this);
      for (const recorder of currentContext().recorders) recorder.recordVariable(this.handle);
    }
    return this.handle;
  }

  /** @internal */
  override operand(): Tensor<D> {
    return this.read();
  }

  /** @internal */
  host(): HostTensor<D> {
    if (currentContext().handler?.isTracing) {
      throw failedPrecondition(
        `The value of the variable ${this.name} would be fixed at the time of tracing. Use the variable in ops, ` +
          "or read it outside tf.function.",
      );
    }
    if (this.handle.handler)
      throw failedPrecondition(`The variable ${this.name} is on another device. Await its data() or array().`);
    refuseStaleRead(`The variable ${this.name}`);
    return variableOf(this.handle.host()).read() as HostTensor<D>;
  }

  /** @internal */
  override get hasArrived(): boolean {
    return !this.handle.handler && !holdsEffects();
  }

  /** @internal */
  override async settled(): Promise<HostTensor<D>> {
    const value = this.handle.handler ? inContext(OUTERMOST, () => this.read()) : await readInOrder(() => this.host());
    return value.settled();
  }

  override toString(): string {
    const [, ...values] = this.hasArrived ? variableOf(this.handle.host()).read().toString().split("\n") : [];
    return [`Variable ${JSON.stringify(this.name)} ${this.dtype} ${formatShape(this.partialShape)}`, ...values].join(
      "\n",
    );
  }
}

/** The variables of loaded SavedModels, which a Keras model does not take for its own unless it is given them. */
export const loadedVariables = new WeakSet<Variable>();

const variablesByHandle = new WeakMap<Tensor, Variable>();

/** The variable whose handle a function captured. */
export const variableBehind = (handle: Tensor): Variable | undefined => variablesByHandle.get(handle);
