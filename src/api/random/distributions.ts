// Distributions with a set of parameters for each position of the last axes.

import { fromValues } from "../../core/create.ts";
import type { DType, IndexDType } from "../../core/dtypes.ts";
import { checkOptions } from "../../core/options.ts";
import { Tensor } from "../../core/tensor.ts";
import { ConcatV2, Pack } from "../../ops/array/joins.ts";
import { add, div, zerosLike } from "../../ops/compose.ts";
import { RandomIndexShuffle } from "../../ops/distributions/index-shuffle.ts";
import {
  SMALLEST_NORMAL,
  StatelessParameterizedTruncatedNormal,
  StatelessRandomBinomial,
  StatelessRandomGammaV2,
  StatelessRandomPoisson,
} from "../../ops/distributions/parameterized.ts";
import { Maximum } from "../../ops/math/selection.ts";
import { StatelessRandomUniformFullInt } from "../../ops/random/stateless.ts";
import { operand, operands } from "../math/operands.ts";
import { convertToTensor } from "../tensors.ts";
import type { IndexLike, TensorLike } from "../types.ts";
import { draw } from "./draw.ts";
import type { DiscreteDType, RateDType, SeedOptions } from "./options.ts";

export interface GammaOptions<D extends RateDType = "float32"> {
  /** The rate; 1 by default. It broadcasts with `alpha`. */
  readonly beta?: TensorLike<NoInfer<D>>;
  /** float32 by default. */
  readonly dtype?: D;
}

export interface BoundedNormalOptions<D extends RateDType = "float32"> {
  /** 0 by default. */
  readonly means?: TensorLike<D>;
  /** 1 by default. */
  readonly stddevs?: TensorLike<D>;
  /** -2 by default. */
  readonly minvals?: TensorLike<D>;
  /** 2 by default. */
  readonly maxvals?: TensorLike<D>;
}

/** A small `alpha` gives samples that round to zero, which the distribution does not include. */
function scaledGamma(
  alpha: TensorLike,
  options: { beta?: TensorLike; dtype?: DType },
  standard: (alpha: Tensor) => Tensor,
): Tensor {
  const { beta = 1, dtype = alpha instanceof Tensor ? alpha.dtype : "float32" } = options;
  const [shape, rate] = [alpha, beta].map((value) => convertToTensor(value, { dtype }));
  return Maximum({ x: SMALLEST_NORMAL[dtype] as number, y: div(standard(add(shape, zerosLike(rate))), rate) });
}

/** Gamma numbers of `shape` followed by the shape of the parameters, by which they can be differentiated. */
export function gamma<D extends RateDType = "float32">(
  shape: IndexLike,
  alpha: TensorLike<D>,
  options: GammaOptions<D> & SeedOptions = {},
): Tensor<D> {
  const { seed } = checkOptions("random.gamma", options, ["beta", "dtype", "seed"]);
  return scaledGamma(alpha, options, (all) => draw("RandomGamma", [shape, all], {}, seed)) as Tensor<D>;
}

/** As `gamma`, but the same for the same seed of two integers, and `shape` includes the parameters' axes. */
export function statelessGamma<D extends RateDType = "float32">(
  shape: IndexLike,
  seed: IndexLike,
  alpha: TensorLike<D>,
  options: GammaOptions<D> = {},
): Tensor<D> {
  checkOptions("random.statelessGamma", options, ["beta", "dtype"]);
  return scaledGamma(alpha, options, (all) => StatelessRandomGammaV2({ shape, seed, alpha: all })) as Tensor<D>;
}

/** Poisson counts of `shape` followed by the shape of the rates `lam`. They are float32 by default. */
export function poisson<D extends DiscreteDType = "float32">(
  shape: IndexLike,
  lam: TensorLike<DiscreteDType>,
  options: { readonly dtype?: D } & SeedOptions = {},
): Tensor<D> {
  const { dtype = "float32", seed } = checkOptions("random.poisson", options, ["dtype", "seed"]);
  return draw("RandomPoissonV2", [shape, operand(lam)], { dtype }, seed);
}

/** As `poisson`, but the same for the same seed of two integers. `shape` includes the rates' axes, and int32 is the default. */
export function statelessPoisson<D extends DiscreteDType = "int32">(
  shape: IndexLike,
  seed: IndexLike,
  lam: TensorLike<DiscreteDType>,
  options: { readonly dtype?: D } = {},
): Tensor<D> {
  const { dtype = "int32" } = checkOptions("random.statelessPoisson", options, ["dtype"]);
  return StatelessRandomPoisson({ shape, seed, lam: operand(lam) }, { dtype }) as Tensor<D>;
}

/** The successes in `counts` trials, as int32 by default. `shape` must end in that of the parameters. */
export function statelessBinomial<D extends DiscreteDType = "int32">(
  shape: IndexLike,
  seed: IndexLike,
  counts: TensorLike<DiscreteDType>,
  probs: TensorLike<DiscreteDType>,
  options: { readonly outputDtype?: D } = {},
): Tensor<D> {
  const { outputDtype: dtype = "int32" } = checkOptions("random.statelessBinomial", options, ["outputDtype"]);
  const [trials, chances] = operands(counts, probs);
  return StatelessRandomBinomial({ shape, seed, counts: trials, probs: chances }, { dtype }) as Tensor<D>;
}

/** Normal numbers between two bounds, one of which may be infinite. `shape` must end in that of the parameters. */
export function statelessParameterizedTruncatedNormal<D extends RateDType = "float32">(
  shape: IndexLike,
  seed: IndexLike,
  options: BoundedNormalOptions<D> = {},
): Tensor<D> {
  checkOptions("random.statelessParameterizedTruncatedNormal", options, ["means", "stddevs", "minvals", "maxvals"]);
  const [means, stddevs, minvals, maxvals] = operands(
    options.means ?? 0,
    options.stddevs ?? 1,
    options.minvals ?? -2,
    options.maxvals ?? 2,
  );
  return StatelessParameterizedTruncatedNormal({ shape, seed, means, stddevs, minvals, maxvals }) as Tensor<D>;
}

/** A new seed from a seed and an integer, such as the number of a step. */
export function foldIn<D extends IndexDType = "int32">(seed: IndexLike, data: TensorLike<D>): Tensor<D> {
  const number = data instanceof Tensor ? data : fromValues(data, "int32");
  return Pack({
    values: [StatelessRandomUniformFullInt({ shape: [], seed }, { dtype: number.dtype }), number],
  }) as Tensor<D>;
}

/** TensorFlow puts this before a seed, since the cipher's key has three words. */
const FIRST_KEY_WORD = 498247692;

/** Where `index` goes in the seed's permutation of the numbers up to `maxIndex`, which is never stored. */
export function indexShuffle<D extends IndexDType = "int32">(
  index: TensorLike<D>,
  seed: IndexLike,
  maxIndex: TensorLike<NoInfer<D>>,
): Tensor<D> {
  const [own, words] = [index, seed].map((value) => (value instanceof Tensor ? value : fromValues(value, "int32")));
  return RandomIndexShuffle({
    index: own,
    seed: ConcatV2({ values: [[FIRST_KEY_WORD], words], axis: 0 }),
    max_index: maxIndex,
  }) as Tensor<D>;
}
