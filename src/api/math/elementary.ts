// Powers, logarithms, and circular and hyperbolic functions, element by element. Angles are in radians.

import type { FloatDType, InexactDType, SignedDType } from "../../core/dtypes.ts";
import { Neg } from "../../ops/math/arithmetic.ts";
import { Erf, Erfc } from "../../ops/math/erf.ts";
import { Exp, Expm1, Log, Log1p, Pow, Rsqrt, Sigmoid, Sqrt, Xlog1py, Xlogy } from "../../ops/math/exponential.ts";
import { Acosh, Asinh, Atanh, Cosh, Sinh, Tanh } from "../../ops/math/hyperbolic.ts";
import { Acos, Asin, Atan, Atan2, Cos, Sin, Tan } from "../../ops/math/trigonometry.ts";
import { Softplus } from "../../ops/nn/activations.ts";
import { binary, unary } from "./elementwise.ts";

/** `x ** y`, with broadcasting. A negative integer exponent is an error. */
export const pow = binary<InexactDType | SignedDType>(Pow);

/** The square root. */
export const sqrt = unary<InexactDType>(Sqrt);

/** `1 / sqrt(x)`. */
export const rsqrt = unary<InexactDType>(Rsqrt);

/** `e ** x`. */
export const exp = unary<InexactDType>(Exp);

/** `exp(x) - 1`, accurate for small `x`. */
export const expm1 = unary<InexactDType>(Expm1);

/** The natural logarithm. */
export const log = unary<InexactDType>(Log);

/** `log(1 + x)`, accurate for small `x`. */
export const log1p = unary<InexactDType>(Log1p);

/** `x * log(y)`, but 0 where `x` is 0. */
export const xlogy = binary<InexactDType>(Xlogy);

/** `x * log1p(y)`, but 0 where `x` is 0. */
export const xlog1py = binary<InexactDType>(Xlog1py);

/** `1 / (1 + exp(-x))`. */
export const sigmoid = unary<InexactDType>(Sigmoid);

/** `log(1 + exp(x))`, which does not overflow. */
export const softplus = unary<FloatDType>(({ x }) => Softplus({ features: x }));

/** `log(sigmoid(x))`, which does not underflow. */
export const logSigmoid = unary<FloatDType>(({ x }) => Neg({ x: Softplus({ features: Neg({ x }) }) }));

/** The sine of an angle in radians. */
export const sin = unary<InexactDType>(Sin);

/** The cosine of an angle in radians. */
export const cos = unary<InexactDType>(Cos);

/** The tangent of an angle in radians. */
export const tan = unary<InexactDType>(Tan);

/** The inverse sine, in `[-pi / 2, pi / 2]`. */
export const asin = unary<InexactDType>(Asin);

/** The inverse cosine, in `[0, pi]`. */
export const acos = unary<InexactDType>(Acos);

/** The inverse tangent, in `[-pi / 2, pi / 2]`. */
export const atan = unary<InexactDType>(Atan);

/** The angle of a point, in `[-pi, pi]`. As in `Math.atan2`, its vertical coordinate comes first. */
export const atan2 = binary<FloatDType>(({ x: rise, y: run }) => Atan2({ y: rise, x: run }));

/** The hyperbolic sine. */
export const sinh = unary<InexactDType>(Sinh);

/** The hyperbolic cosine. */
export const cosh = unary<InexactDType>(Cosh);

/** The hyperbolic tangent. */
export const tanh = unary<InexactDType>(Tanh);

/** The inverse hyperbolic sine. */
export const asinh = unary<InexactDType>(Asinh);

/** The inverse hyperbolic cosine. */
export const acosh = unary<InexactDType>(Acosh);

/** The inverse hyperbolic tangent. */
export const atanh = unary<InexactDType>(Atanh);

/** The error function. */
export const erf = unary<FloatDType>(Erf);

/** `1 - erf(x)`, accurate for large `x`. */
export const erfc = unary<FloatDType>(Erfc);
