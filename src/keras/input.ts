import { NOT_FOLLOWED } from "../api/tracking/children.ts";
import { DESCRIPTION } from "../core/description.ts";
import { checkDType, type DType } from "../core/dtypes.ts";
import { checkOptions } from "../core/options.ts";
import { guardSize, type Shape, toPartialShape } from "../core/shape.ts";
import type { TensorInfo } from "../core/tensor.ts";
import type { LayerCall } from "./symbolic.ts";

export interface InputOptions {
  /** float32 by default. */
  readonly dtype?: DType;
  /** Any by default. */
  readonly batchSize?: number;
  readonly name?: string;
}

/** Stands for a tensor while a model is put together: an input, or what a layer will make of one. */
export class KerasTensor {
  /** Keeps a variable, which has the same public fields, from passing for one in types. */
  declare protected readonly isSymbolic: true;
  /** With the batch axis, and -1 for any size. */
  readonly staticShape: Shape;
  readonly dtype: DType;
  readonly name: string | undefined;
  /**
   * The call that makes it, and its place among the flattened results. An input has none.
   * @internal
   */
  origin?: { readonly call: LayerCall; readonly index: number };
  /**
   * The mask that it will carry.
   * @internal
   */
  maskInfo?: TensorInfo;

  /** @internal */
  constructor(shape: Shape, dtype: DType, name: string | undefined) {
    [this.staticShape, this.dtype, this.name] = [Object.freeze([...shape]), dtype, name];
  }

  /** With the batch axis. A size that is not fixed throws when it is used as a number. */
  get shape(): Shape {
    return this.staticShape.map(guardSize);
  }

  /** @internal */
  get [NOT_FOLLOWED](): true {
    return true;
  }

  /** @internal */
  get [DESCRIPTION](): string {
    return "a KerasTensor (only layers take one; put the function in a Lambda layer)";
  }
}

/** Declares a model's input. `shape` is that of one example, with `null` for any size. */
export function Input(shape: readonly (number | null)[], options: InputOptions = {}): KerasTensor {
  checkOptions("Input", options, ["dtype", "batchSize", "name"]);
  return new KerasTensor(
    toPartialShape([options.batchSize ?? null, ...shape]) as Shape,
    checkDType(options.dtype ?? "float32"),
    options.name,
  );
}
