// The weights of a layer with a mixed policy hold float32, but appear in a narrower dtype while the layer is called.

import type { Values } from "../../core/create.ts";
import type { DType, FloatDType } from "../../core/dtypes.ts";
import { Tensor } from "../../core/tensor.ts";
import { type InitialValue, Variable, type VariableOptions } from "../../ops/state/variable.ts";
import { castTo } from "../targets.ts";

let scopeDType: FloatDType | undefined;

/** Within `body`, autocast weights have this dtype. With `undefined` they have the one that they are stored in. */
export function withAutocast<T>(dtype: FloatDType | undefined, body: () => T): T {
  const enclosing = scopeDType;
  scopeDType = dtype;
  try {
    return body();
  } finally {
    scopeDType = enclosing;
  }
}

export class AutocastVariable extends Variable {
  constructor(initialValue: InitialValue<DType>, options: VariableOptions) {
    super(initialValue, options);
    Object.defineProperty(this, "dtype", { get: () => scopeDType ?? this.storedDType });
  }

  #stored(value: Tensor | Values): Tensor | Values {
    return value instanceof Tensor && value.dtype === scopeDType ? castTo(value, this.storedDType) : value;
  }

  override read(): Tensor {
    return castTo(super.read(), this.dtype);
  }

  override assign(value: Tensor | Values): this {
    return super.assign(this.#stored(value));
  }

  override assignAdd(value: Tensor | Values): this {
    return super.assignAdd(this.#stored(value));
  }

  override assignSub(value: Tensor | Values): this {
    return super.assignSub(this.#stored(value));
  }
}
