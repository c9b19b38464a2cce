import type { InexactDType, NumericDType, SignedDType } from "../../core/dtypes.ts";
import type { Tensor } from "../../core/tensor.ts";
import { AddV2, Neg } from "../../ops/math/arithmetic.ts";
import type { BinaryFunction, TensorLike, UnaryFunction } from "../types.ts";

/** `x + y`, element by element, with broadcasting. */
export const add = ((x: TensorLike, y: TensorLike): Tensor => AddV2({ x, y })) as BinaryFunction<NumericDType>;

/** `-x`, element by element. */
export const negative = ((x: TensorLike): Tensor => Neg({ x })) as UnaryFunction<InexactDType | SignedDType>;
