import { NOT_FOLLOWED } from "../api/tracking/children.ts";
import { DESCRIPTION } from "../core/description.ts";
import { checkDType, type DType } from "../core/dtypes.ts";
import { checkOptions } from "../core/options.ts";
import { guardSize, type Shape, toPartialShape } from "../core/shape.ts";
import type { TensorInfo } from "../core/tensor.ts";
import { floatx } from "./dtype-policy.ts";
import type { LayerCall } from "./symbolic.ts";

export interface InputOptions {
  /** float32 by default. */
  readonly dtype?: DType;
  /** Any by default. */
  readonly batchSize?: number;
  readonly name?: string;
}

/** A symbolic tensor in a functional model: an input, or the result of applying a layer. */
export class KerasTensor {
  /** Stops TypeScript from accepting a variable, which has the same public fields, as a `KerasTensor`. */
  declare protected readonly isSymbolic: true;
  /** The shape, including the batch axis, with -1 for an unknown size. */
  readonly staticShape: Shape;
  readonly dtype: DType;
  readonly name: string | undefined;
  /** @internal The call that produces this tensor, and its index among the flattened results. An input has none. */
  origin?: { readonly call: LayerCall; readonly index: number };
  /** @internal The dtype and shape of the mask that this tensor will carry. */
  maskInfo?: TensorInfo;

  /** @internal */
  constructor(shape: Shape, dtype: DType, name: string | undefined) {
    [this.staticShape, this.dtype, this.name] = [Object.freeze([...shape]), dtype, name];
  }

  /** The shape, including the batch axis. An unknown size throws when it is used as a number. */
  get shape(): Shape {
    return this.staticShape.map(guardSize);
  }

  /** @internal */
  get [NOT_FOLLOWED](): true {
    return true;
  }

  /** @internal */
  get [DESCRIPTION](): string {
    return "a KerasTensor (only layers and keras.ops take one; use those, or a Lambda layer)";
  }
}

/** Declares a model's input. `shape` is that of one example, with `null` for any size. */
export function Input(shape: readonly (number | null)[], options: InputOptions = {}): KerasTensor {
  checkOptions("Input", options, ["dtype", "batchSize", "name"]);
  return new KerasTensor(
    toPartialShape([options.batchSize ?? null, ...shape]) as Shape,
    checkDType(options.dtype ?? floatx()),
    options.name,
  );
}
