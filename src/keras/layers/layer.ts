// How a layer is called. To write one, pass every argument to `super`, and declare them for Keras files:
//
//   class Scale extends Layer {                    // or Layer<readonly Tensor[], Tensor, ScaleCallOptions>
//     static override readonly className: string = "Scale";
//     static override readonly schema: Schema = { positional: ["axis"], defaults: { initializer: "ones" } };
//     override supportsMasking = true;             // passes masks on; override computeMask to change them
//     constructor(axis: number, options: ScaleOptions = {}) {
//       super(withArguments(options, { axis }));
//     }
//     protected override build(shape: Shape): void {
//       this.gain = this.addWeight({ name: "gain", shape: [shape[this.axis]], initializer, regularizer });
//     }
//     protected call(x: Tensor, { training, mask }: CallOptions): Tensor {
//       return mul(x, this.gain);
//     }
//   }
//
// Add weights in Keras's order. Override `namedSublayers` where inner layers are private, or Keras names them otherwise.

import { childrenChanged } from "../../api/tracking/watchers.ts";
import { fromValues, impliedDType, type Values } from "../../core/create.ts";
import { isFloat } from "../../core/dtypes.ts";
import { blame, failedPrecondition } from "../../core/errors.ts";
import { Composite, isPlainObject, leavesOf, mapLeaves } from "../../core/nest.ts";
import { forwardable } from "../../core/options.ts";
import { guardSize, type Shape, UNKNOWN } from "../../core/shape.ts";
import { callerLocation } from "../../core/stack.ts";
import { Tensor } from "../../core/tensor.ts";
import { type Origin, withOrigin } from "../../graph/origins.ts";
import { TensorSpec, type TensorSpecNest } from "../../graph/tensor-spec.ts";
import { Slice } from "../../ops/array/slices.ts";
import { reshape, shapeOf } from "../../ops/compose.ts";
import { Cast } from "../../ops/math/cast.ts";
import { DivNoNan } from "../../ops/math/division.ts";
import { type Variable, variableReads } from "../../ops/state/variable.ts";
import { KerasTensor } from "../input.ts";
import { attachMasks, maskOf, masksOf, setMask } from "../masks.ts";
import { getRegularizer } from "../regularizers.ts";
import type { Given, KerasTensorsOf, MasksOf, Shapes, SymbolicOptions, Tensors } from "../structures.ts";
import { applySymbolically, callsOf, kerasTensorsIn, type LayerCall } from "../symbolic.ts";
import { masksAsKeras2 } from "../versions.ts";
import { withAutocast } from "./autocast.ts";
import { BaseLayer, type LayerOptions } from "./base-layer.ts";
import { checkCallOptions, isBuiltInCall } from "./call-options.ts";

export type { LayerOptions, WeightOptions } from "./base-layer.ts";

/** `In` is the structure of the layer's input. */
export interface CallOptions<In = Tensor> {
  /** Whether layers such as dropout behave as in training. By default as the enclosing layer does, or else false. */
  readonly training?: boolean;
  /** Marks the valid steps of the input. It defaults to the input's own mask, unless other options hold tensors. */
  readonly mask?: MasksOf<In>;
}

/** A layer of a model. A new model can end in its `output`, to extract features. */
export interface ConnectedLayer extends Layer {
  /** What the layer was first applied to; an array or a record if it takes several tensors. */
  readonly input: KerasTensor;
  /** The result of that first call, in the same forms. */
  readonly output: KerasTensor;
}

/** Lets a subclass assign a field that has the name of an inherited getter. */
export function shadow(object: object, name: string, value: unknown): void {
  Object.defineProperty(object, name, { value, writable: true, enumerable: true, configurable: true });
}

const outputShapes = new WeakMap<object, Shape[]>();

/** The output shapes of the layer's first call, with an unknown batch size. */
export const outputShapesOf = (layer: object): Shape[] | undefined => outputShapes.get(layer);

/** The innermost call in progress. Calls are synchronous, so one variable serves all. */
let enclosingCall: { readonly training: boolean | undefined } | undefined;

const isTensorLike = (value: unknown): boolean =>
  value instanceof Tensor || value instanceof KerasTensor || value instanceof Composite;

const shapeWithAnyBatch = (leaf: unknown): Shape[] =>
  leaf instanceof Tensor && leaf.partialShape ? [leaf.dims.map((size, axis) => (axis === 0 ? UNKNOWN : size))] : [];

/** Whether an array is a structure, and not the values of one tensor. */
const holdsTensors = (value: unknown): value is unknown[] =>
  Array.isArray(value) && value.some((entry) => isTensorLike(entry) || isPlainObject(entry) || holdsTensors(entry));

/**
 * A function with weights. A subclass makes them in `build`, and uses them in `call`. `In` and `Out` are each a tensor,
 * or an array or a record of tensors.
 */
export abstract class Layer<In = Tensor, Out = Tensor, Options extends object = CallOptions<In>> extends BaseLayer {
  /** Whether the output carries a mask. It does by default only if `computeMask` is overridden. */
  supportsMasking: boolean = this.computeMask !== Layer.prototype.computeMask;
  /** Whether floats are cast to `computeDtype` before `call` sees them: those of the input, and the weights. */
  protected readonly autocast: boolean = true;
  readonly #location = callerLocation();
  readonly #activityRegularizer: ((output: Tensor) => Tensor) | undefined;
  #built = false;
  #firstInput: TensorSpecNest | undefined;

  constructor(options: LayerOptions = {}) {
    super(options);
    this.#activityRegularizer = getRegularizer(options.activityRegularizer);
  }

  /**
   * The options of `apply` besides `training` and `mask`.
   * @internal
   */
  protected get callOptions(): readonly string[] {
    return [];
  }

  /** Makes the weights, once, before the first call. A size that is not known throws when used as a number. */
  protected build(_inputShape: Shapes<In>): void {}

  protected abstract call(input: In, options: Options): Out;

  /** The mask of the output. By default, that of the input. */
  computeMask(_input: In, mask: MasksOf<In>, _options?: Options): MasksOf<Out> {
    return (this.supportsMasking ? mask : undefined) as MasksOf<Out>;
  }

  /** Makes a tensor of plain values: text as strings, and all else in the layer's dtype. */
  protected convertValues(values: Values): Tensor {
    return fromValues(values, impliedDType(values) === "string" ? "string" : this.dtype);
  }

  /**
   * The input with tensors in place of plain values.
   * @internal
   */
  protected convertInput(input: unknown): unknown {
    if (isTensorLike(input) || input === undefined) return input;
    if (holdsTensors(input)) return input.map((entry) => this.convertInput(entry));
    if (!isPlainObject(input)) return this.convertValues(input as Values);
    return Object.fromEntries(Object.entries(input).map(([key, entry]) => [key, this.convertInput(entry)]));
  }

  /**
   * The origin of the layer's ops, for error messages. A built-in layer skips the costly search for the user's line.
   */
  #origin(): Origin {
    const layer = { name: this.name, location: this.#location };
    return isBuiltInCall(this.call) ? { layer, location: undefined } : { layer };
  }

  #cast(x: unknown): unknown {
    const needsCast = this.autocast && x instanceof Tensor && isFloat(x.dtype) && x.dtype !== this.computeDtype;
    return needsCast ? setMask(Cast({ x }, { DstT: this.computeDtype }), maskOf(x)) : x;
  }

  /**
   * Throws if the layer is in no state to be called.
   * @internal
   */
  protected checkUsable(): void {}

  /** Runs `build`, unless the layer is built already. */
  ensureBuilt(inputShape: Shapes<In>): void {
    if (this.#built) return;
    const shapes = mapLeaves(inputShape, (size) => guardSize(size === null ? UNKNOWN : (size as number)));
    withAutocast(undefined, () => this.build(shapes as Shapes<In>));
    this.#built = true;
    this.freezeNewParts();
    childrenChanged(this);
  }

  /** Calls the layer, building it first if it is new. Floats of another dtype are cast to the layer's. */
  apply(input: Given<In>, options?: Options): Out;
  /** Connects the layer to the `KerasTensor`s of a functional model, building it first if it is new. */
  apply(input: KerasTensorsOf<In>, options?: SymbolicOptions<Options>): KerasTensorsOf<Out>;
  apply(input: unknown, options: object = {}): unknown {
    checkCallOptions(this.name, this.call, this.callOptions, options);
    const given = this.convertInput(input);
    if (kerasTensorsIn([given, options]).length > 0) return applySymbolically(this as unknown as Layer, given, options);
    const enclosing = enclosingCall;
    const { training = enclosing?.training, mask = masksOf(given) } = options as CallOptions<Tensors>;
    if (!enclosing) this.forgetCallLosses();
    enclosingCall = { training };
    const outerReads = variableReads.found;
    try {
      this.checkUsable();
      const x = mapLeaves(given, (leaf) => this.#cast(leaf)) as In;
      this.#firstInput ??= mapLeaves(x, (leaf) =>
        leaf instanceof Tensor ? new TensorSpec(leaf.partialShape && [null, ...leaf.dims.slice(1)], leaf.dtype) : leaf,
      ) as TensorSpecNest;
      if (!this.#built) this.ensureBuilt(mapLeaves(x, (leaf) => (leaf as Tensor | undefined)?.dims) as Shapes<In>);
      // As in Keras 3, a call with tensors among its options gets a mask only if it is passed explicitly.
      const hasTensors = leavesOf(options).some((leaf) => leaf instanceof Tensor);
      const getsMask = !hasTensors || (mask && !("mask" in options) && masksAsKeras2(this));
      const complete = forwardable({ ...options, training, ...(getsMask ? { mask } : {}) }) as Options;
      const reads = new Set<Variable>();
      variableReads.found = reads;
      const output = withOrigin(this.#origin(), () =>
        withAutocast(this.autocast ? this.computeDtype : undefined, () => this.call(x, complete)),
      );
      for (const variable of reads) outerReads?.add(variable);
      // Variables and layers that were passed as arguments belong to the caller.
      for (const leaf of reads.size > 0 ? leavesOf([given, options]) : [])
        for (const variable of leaf instanceof BaseLayer ? leaf.weights : [leaf]) reads.delete(variable as Variable);
      this.noteReads(reads);
      if (this.supportsMasking && !leavesOf(output).every(maskOf))
        attachMasks(output, this.computeMask(x, mask as MasksOf<In>, complete));
      this.#penalize(output);
      if (!outputShapes.has(this)) outputShapes.set(this, leavesOf(output).flatMap(shapeWithAnyBatch));
      return output;
    } catch (error) {
      if (!this.#built) this.#firstInput = undefined;
      throw blame(error, this.name);
    } finally {
      enclosingCall = enclosing;
      variableReads.found = outerReads;
    }
  }

  /** Adds the activity penalty, divided by the batch size. */
  #penalize(output: Out): void {
    const regularizer = this.#activityRegularizer;
    if (!regularizer) return;
    for (const tensor of leavesOf(output).filter((leaf) => leaf instanceof Tensor)) {
      const penalty = regularizer(tensor);
      const rows = tensor.rank > 0 && reshape(Slice({ input: shapeOf(tensor), begin: [0], size: [1] }), []);
      this.addLoss(rows ? DivNoNan({ x: penalty, y: Cast({ x: rows }, { DstT: penalty.dtype }) }) : penalty);
    }
  }

  /** @internal The specs of the layer's first input, with an unknown batch size. */
  get inputSpec(): TensorSpecNest | undefined {
    return this.#firstInput;
  }

  get built(): boolean {
    return this.#built;
  }

  #firstCall(): LayerCall {
    const [call] = callsOf(this);
    if (!call) throw failedPrecondition(`${this.name} has not been applied to the KerasTensors of a model.`);
    return call;
  }

  /**
   * @internal Only `ConnectedLayer` declares `input` and `output` publicly. Here they would clash with the fields of
   * subclasses.
   */
  get input(): KerasTensorsOf<In> {
    return this.#firstCall().input as KerasTensorsOf<In>;
  }

  /** @internal */
  set input(value: unknown) {
    shadow(this, "input", value);
  }

  /** @internal */
  get output(): KerasTensorsOf<Out> {
    return this.#firstCall().output as KerasTensorsOf<Out>;
  }

  /** @internal */
  set output(value: unknown) {
    shadow(this, "output", value);
  }
}
