// Discrete cosine transforms, by way of the FFT.

import { invalidArgument } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import { add, div, mul, sub } from "../../ops/compose.ts";
import { Equal } from "../../ops/math/comparison.ts";
import { SelectV2 } from "../../ops/math/selection.ts";
import { Range } from "../../ops/math/sequences.ts";
import { cast } from "../math/cast.ts";
import { complex, real } from "../math/complex.ts";
import { cos, rsqrt, sin } from "../math/elementary.ts";
import { operand } from "../math/operands.ts";
import type { TensorLike } from "../types.ts";
import { checkPositive, fitAxis, sizeAlong } from "./axes.ts";
import { fft } from "./fft.ts";

export interface DctOptions {
  /** 2 by default. */
  readonly type?: 1 | 2 | 3 | 4;
  /** Cuts or pads the last axis to this length first. */
  readonly n?: number;
  /** `ortho` makes the transform orthonormal. Type 1 does not support it. */
  readonly norm?: "ortho";
}

/** For each type, the fractional offsets of its sample and frequency indices. */
const OFFSETS = { 1: [0, 0], 2: [0.5, 0], 3: [0, 0.5], 4: [0.5, 0.5] } as const;

/** The sums of `x[j] * cos(π * (j + sampleOffset) * (k + frequencyOffset) / half)`, from an FFT of twice `half`. */
function cosineSums(x: Tensor, positions: Tensor, half: Tensor, type: keyof typeof OFFSETS): Tensor {
  const [sampleOffset, frequencyOffset] = OFFSETS[type];
  const turn = (steps: Tensor): Tensor => {
    const angle = div(mul(steps, -Math.PI), cast(half, x.dtype));
    return complex(cos(angle), sin(angle));
  };
  const turned = mul(complex(x, 0), turn(mul(positions, frequencyOffset)));
  const spectrum = fitAxis(fft(fitAxis(turned, -1, mul(half, 2))), -1, sizeAlong(x, -1));
  return real(mul(spectrum, turn(mul(add(positions, frequencyOffset), sampleOffset))));
}

/** The discrete cosine transform over the last axis, as SciPy defines it. */
export function dct<D extends "float32" | "float64" = "float32">(
  input: TensorLike<D>,
  options: DctOptions = {},
): Tensor<D> {
  const { type = 2, n, norm } = checkOptions("signal.dct", options, ["type", "n", "norm"]);
  if (!Object.hasOwn(OFFSETS, type)) throw invalidArgument(`dct: type must be 1, 2, 3 or 4, but is ${type}.`);
  if (norm !== undefined && (norm !== "ortho" || type === 1)) {
    throw invalidArgument(`dct: type ${type} has no norm "${norm}".`);
  }
  if (n !== undefined) checkPositive("dct", { n });
  const x = n === undefined ? operand(input) : fitAxis(operand(input), -1, n);
  if (type === 1 && x.dims.at(-1) === 1) throw invalidArgument("dct: type 1 needs at least 2 samples, but has 1.");

  const length = sizeAlong(x, -1);
  const indices = Range({ start: 0, limit: length, delta: 1 });
  const scaleAt = (values: Tensor, index: Tensor | number, factor: number): Tensor =>
    SelectV2({ condition: Equal({ x: indices, y: index }), t: mul(values, factor), e: values });

  // Every sample counts twice, for itself and its mirror image, unless it lies on the mirror.
  const last = sub(length, 1);
  let terms = mul(x, 2);
  if (type === 1) terms = scaleAt(scaleAt(terms, 0, 0.5), last, 0.5);
  if (type === 3) terms = scaleAt(terms, 0, norm ? Math.SQRT1_2 : 0.5);
  const sums = cosineSums(terms, cast(indices, x.dtype), type === 1 ? last : length, type);
  if (!norm) return sums as Tensor<D>;
  const scaled = mul(sums, rsqrt(cast(mul(length, 2), x.dtype)));
  return (type === 2 ? scaleAt(scaled, 0, Math.SQRT1_2) : scaled) as Tensor<D>;
}

/** The inverse of `dct` of the same type. Without `norm`, it is too large by a factor of about twice the length. */
export function idct<D extends "float32" | "float64" = "float32">(
  input: TensorLike<D>,
  options: DctOptions = {},
): Tensor<D> {
  checkOptions("signal.idct", options, ["type", "n", "norm"]);
  const { type = 2 } = options;
  return dct(input, { ...options, type: type === 2 ? 3 : type === 3 ? 2 : type });
}
