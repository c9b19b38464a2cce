import type { Child } from "../../api/tracking/children.ts";
import { childrenChanged } from "../../api/tracking/watchers.ts";
import { fromValues, type Values } from "../../core/create.ts";
import { type FloatDType, isFloat } from "../../core/dtypes.ts";
import { blame, failedPrecondition, invalidArgument } from "../../core/errors.ts";
import { checkShape, formatShape, type Shape, shapesEqual } from "../../core/shape.ts";
import { Tensor } from "../../core/tensor.ts";
import { TensorSpec } from "../../graph/tensor-spec.ts";
import { Cast } from "../../ops/math/cast.ts";
import { Variable } from "../../ops/state/variable.ts";
import { getInitializer, type InitializerLike } from "../initializers.ts";
import { snakeCase, uniqueName } from "../names.ts";

export interface LayerOptions {
  readonly name?: string;
  /** Whether training changes the layer's weights. True by default. */
  readonly trainable?: boolean;
  /** The dtype of the weights and of the arithmetic; float32 by default. */
  readonly dtype?: FloatDType;
}

export interface CallOptions {
  /** Whether layers such as dropout behave as in training. False by default. */
  readonly training?: boolean;
}

export interface WeightOptions {
  readonly shape: Shape;
  readonly name?: string;
  /** `glorot_uniform` by default. */
  readonly initializer?: InitializerLike;
  readonly trainable?: boolean;
}

/** A function with weights. A subclass makes them in `build`, and uses them in `call`. */
export abstract class Layer {
  readonly name: string;
  readonly dtype: FloatDType;
  readonly #ownWeights: Variable[] = [];
  #trainable: boolean;
  #built = false;
  #firstInput: TensorSpec | undefined;

  constructor(options: LayerOptions = {}) {
    this.name = options.name ?? uniqueName(snakeCase(new.target.name));
    this.dtype = options.dtype ?? "float32";
    this.#trainable = options.trainable ?? true;
  }

  /** Makes the weights, once, before the first call. The batch size in `inputShape` may be -1. */
  protected build(_inputShape: Shape): void {}

  protected abstract call(input: Tensor, options: CallOptions): Tensor;

  /** The layers within this one: those in its fields, alone or in arrays. */
  protected get sublayers(): readonly Layer[] {
    return Object.values(this)
      .flat()
      .filter((field) => field instanceof Layer);
  }

  protected addWeight({
    shape,
    name = "weight",
    initializer = "glorot_uniform",
    trainable = true,
  }: WeightOptions): Variable {
    const initial = (): Tensor => getInitializer(initializer)(checkShape(shape), this.dtype);
    const weight = new Variable(initial, { name: `${this.name}/${name}`, trainable });
    this.#ownWeights.push(weight);
    return weight;
  }

  /** Calls the layer, building it first if it is new. Floats of another dtype are cast to the layer's. */
  apply(input: Tensor | Values, options: CallOptions = {}): Tensor {
    const given = input instanceof Tensor ? input : fromValues(input, this.dtype);
    const x = isFloat(given.dtype) && given.dtype !== this.dtype ? Cast({ x: given }, { DstT: this.dtype }) : given;
    try {
      if (!this.#built) {
        this.build(x.shape);
        this.#built = true;
        this.#firstInput = new TensorSpec([null, ...x.shape.slice(1)], x.dtype);
        childrenChanged(this);
      }
      return this.call(x, options);
    } catch (error) {
      throw blame(error, this.name);
    }
  }

  /**
   * What the layer was built for, with any batch size.
   * @internal
   */
  get inputSpec(): TensorSpec | undefined {
    return this.#firstInput;
  }

  get built(): boolean {
    return this.#built;
  }

  /** Setting it also sets it on the layers within. Call `compile` again afterwards. */
  get trainable(): boolean {
    return this.#trainable;
  }

  set trainable(trainable: boolean) {
    this.#trainable = trainable;
    for (const layer of this.sublayers) layer.trainable = trainable;
  }

  /** The layer's own weights, and then those of the layers within. */
  get weights(): Variable[] {
    return [...new Set([...this.#ownWeights, ...this.sublayers.flatMap((layer) => layer.weights)])];
  }

  get trainableWeights(): Variable[] {
    if (!this.#trainable) return [];
    return [
      ...new Set([
        ...this.#ownWeights.filter((weight) => weight.trainable),
        ...this.sublayers.flatMap((layer) => layer.trainableWeights),
      ]),
    ];
  }

  /**
   * The fields, and then each weight by the name that it was added under, which also finds those in private fields.
   * @internal
   */
  trackedChildren(): Iterable<Child> {
    const names = this.#ownWeights.map(({ name }) => name.slice(this.name.length + 1));
    const distinct = names.map((name, i) => (names.indexOf(name) === i ? name : `${name}_${i}`));
    return [...Object.entries(this), ...this.#ownWeights.map((weight, i): Child => [distinct[i], weight])];
  }

  countParams(): number {
    if (!this.#built)
      throw failedPrecondition(`${this.name} has no weights until it has been called or given an input shape.`);
    return this.weights.reduce((sum, weight) => sum + weight.size, 0);
  }

  /** The current values of `weights`. */
  getWeights(): Tensor[] {
    return this.weights.map((weight) => weight.read());
  }

  /** Assigns all of `weights`, or none of them if any value does not fit. */
  setWeights(values: readonly (Tensor | Values)[]): void {
    const { weights } = this;
    if (values.length !== weights.length)
      throw invalidArgument(`${this.name} has ${weights.length} weights, but ${values.length} were given.`);
    const tensors = weights.map(({ name, dtype, shape }, i) => {
      const given = values[i];
      const value = given instanceof Tensor ? given : fromValues(given, dtype);
      if (value.dtype === dtype && shapesEqual(value.shape, shape)) return value;
      throw invalidArgument(
        `${name} is ${dtype} ${formatShape(shape)}, but its new value is ${value.dtype} ${formatShape(value.shape)}.`,
      );
    });
    for (const [i, weight] of weights.entries()) weight.assign(tensors[i]);
  }
}
