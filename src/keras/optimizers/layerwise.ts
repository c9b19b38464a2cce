// Optimizers whose step for one element depends on the whole weight: on its norm, its rows and columns, or its spectrum.

import { expandDims, transpose } from "../../api/array/index.ts";
import { where } from "../../api/indexing/index.ts";
import { greater, logicalAnd, matmul, maximum, minimum, pow, rsqrt, sqrt, square } from "../../api/math/index.ts";
import { reduceMean, reduceSum } from "../../api/reduction/index.ts";
import type { Tensor } from "../../core/tensor.ts";
import { add, div, mul, sub } from "../../ops/compose.ts";
import type { Variable } from "../../ops/state/variable.ts";
import { checkCount } from "../names.ts";
import { checkFraction, checkPositive } from "../ranges.ts";
import { type Schema, settingsOf } from "../serialization.ts";
import { biasCorrection, MOMENTUM, type MomentsOptions, momentsOf, VELOCITY } from "./adam.ts";
import { updateAverage } from "./averages.ts";
import { squared } from "./gradients.ts";
import { Optimizer, type OptimizerStep } from "./optimizer.ts";
import type { OptimizerOptions } from "./options.ts";
import type { SlotLayout } from "./slots.ts";

const norm = (x: Tensor): Tensor => sqrt(reduceSum(square(x)));
const rootMeanSquare = (x: Tensor): Tensor => sqrt(reduceMean(square(x)));

/** `Adam`, with each weight's step scaled to the weight's norm. The learning rate is 0.001 by default. */
export class Lamb extends Optimizer {
  static override readonly className: string = "Lamb";
  /** @internal */
  static override readonly schema: Schema = { defaults: { beta1: 0.9, beta2: 0.999, epsilon: 1e-7 } };
  readonly #moments: number[];

  constructor(options: MomentsOptions = {}) {
    super(options.learningRate ?? 0.001, options);
    this.#moments = momentsOf(options);
  }

  /** @internal */
  protected override slotLayout(): SlotLayout {
    return [[MOMENTUM, VELOCITY]];
  }

  protected update(variable: Variable, gradient: Tensor, { learningRate, count }: OptimizerStep): void {
    const [beta1, beta2, epsilon] = this.#moments;
    const momentum = div(updateAverage(this.slot(variable, "momentum"), gradient, beta1), biasCorrection(count, beta1));
    const velocity = div(
      updateAverage(this.slot(variable, "velocity"), squared(gradient), beta2),
      biasCorrection(count, beta2),
    );
    const direction = div(momentum, add(sqrt(velocity), epsilon));
    const [size, length] = [norm(variable), norm(direction)];
    const trust = where(logicalAnd(greater(size, 0), greater(length, 0)), div(size, length), 1);
    variable.assignSub(mul(mul(trust, learningRate), direction));
  }
}

export interface AdafactorOptions extends OptimizerOptions {
  /** The decay rate at step `t` is `1 - t ** beta2Decay`; -0.8 by default. */
  readonly beta2Decay?: number;
  /** Added to each squared gradient; 1e-30 by default. */
  readonly epsilon1?: number;
  /** The least size that a weight is taken to have; 0.001 by default. */
  readonly epsilon2?: number;
  /** The largest root mean square of a direction; 1 by default. */
  readonly clipThreshold?: number;
  /** As in Keras, the rate is at most `1 / sqrt(t)` whatever this says. */
  readonly relativeStep?: boolean;
}

/** Scales by mean squares of each row and column of the gradient. The learning rate is 0.001 by default. */
export class Adafactor extends Optimizer {
  static override readonly className: string = "Adafactor";
  /** @internal */
  static override readonly schema: Schema = {
    defaults: { beta2Decay: -0.8, epsilon1: 1e-30, epsilon2: 0.001, clipThreshold: 1, relativeStep: true },
  };

  constructor(options: AdafactorOptions = {}) {
    super(options.learningRate ?? 0.001, options);
    checkPositive(options.clipThreshold ?? 1, "clipThreshold");
  }

  /** @internal */
  protected override slotLayout(): SlotLayout {
    const without =
      (axis: number) =>
      ({ dims }: Variable) =>
        dims.length < 2 ? [] : dims.toSpliced(axis, 1);
    return [
      [
        { name: "rows", savedAs: ["_r"], shapeFor: without(-1) },
        { name: "columns", savedAs: ["_c"], shapeFor: without(-2) },
        { name: "velocity", savedAs: ["_v"] },
      ],
    ];
  }

  protected update(variable: Variable, gradient: Tensor, { learningRate, count }: OptimizerStep): void {
    const { beta2Decay, epsilon1, epsilon2, clipThreshold } = settingsOf<AdafactorOptions>(this);
    const [squares, share] = [add(squared(gradient), epsilon1), pow(count, beta2Decay)];
    const blend = (name: string, sample: Tensor): Tensor => {
      const slot = this.slot(variable, name);
      return slot.assign(add(mul(sub(1, share), slot), mul(share, sample)));
    };
    const velocity = this.slot(variable, "velocity");
    if (variable.rank < 2) blend("velocity", squares);
    else {
      const rows = blend("rows", reduceMean(squares, { axis: -1 }));
      const columns = blend("columns", reduceMean(squares, { axis: -2 }));
      velocity.assign(
        mul(expandDims(div(rows, reduceMean(rows, { axis: -1, keepDims: true })), -1), expandDims(columns, -2)),
      );
    }
    const direction = div(gradient, sqrt(velocity));
    const rate = mul(maximum(rootMeanSquare(variable), epsilon2), minimum(learningRate, rsqrt(count)));
    variable.assignSub(
      mul(rate, div(direction, maximum(div(sqrt(reduceMean(div(squared(gradient), velocity))), clipThreshold), 1))),
    );
  }
}

export interface MuonOptions extends OptimizerOptions {
  /** The settings of the weights that `AdamW` trains: 0.9, 0.999, 0.004 and 1e-7 by default. */
  readonly adamBeta1?: number;
  readonly adamBeta2?: number;
  readonly adamWeightDecay?: number | null;
  readonly epsilon?: number;
  /** Their learning rate, as a multiple of the matrices'; 1 by default. */
  readonly adamLrRatio?: number;
  /** `AdamW` also trains the weights whose names match one of these regular expressions. */
  readonly excludeLayers?: readonly string[];
  /** Whether it trains those with "embedding" in their names. True by default. */
  readonly excludeEmbeddings?: boolean;
  /** The coefficients of the Newton-Schulz iteration, and its number of steps. */
  readonly muonA?: number;
  readonly muonB?: number;
  readonly muonC?: number;
  readonly nsSteps?: number;
  /** 0.95 by default. */
  readonly momentum?: number;
  /** True by default. */
  readonly nesterov?: boolean;
  /** The root mean square that a matrix's direction is scaled to; 0.2 by default. `null` leaves it unscaled. */
  readonly rmsRate?: number | null;
}

/** Orthogonalizes the momentum of each matrix, and trains other weights as `AdamW`. The learning rate is 0.001 by default. */
export class Muon extends Optimizer {
  static override readonly className: string = "Muon";
  /** @internal */
  static override readonly schema: Schema = {
    defaults: {
      weightDecay: 0.004,
      adamBeta1: 0.9,
      adamBeta2: 0.999,
      adamWeightDecay: 0.004,
      epsilon: 1e-7,
      adamLrRatio: 1,
      excludeLayers: [],
      excludeEmbeddings: true,
      muonA: 3.4445,
      muonB: -4.775,
      muonC: 2.0315,
      nsSteps: 5,
      momentum: 0.95,
      nesterov: true,
      rmsRate: 0.2,
    },
  };
  readonly #settings = settingsOf<MuonOptions>(this);

  constructor(options: MuonOptions = {}) {
    super(options.learningRate ?? 0.001, options);
    for (const name of ["adamBeta1", "adamBeta2", "momentum"] as const) checkFraction(this.#settings[name], name);
    checkCount(this.#settings.nsSteps, "nsSteps", 0);
  }

  #usesAdam({ rank, name }: Variable): boolean {
    const { excludeEmbeddings, excludeLayers } = this.#settings;
    return (
      rank !== 2 ||
      (excludeEmbeddings && /embedding/i.test(name)) ||
      (excludeLayers ?? []).some((pattern) => name.search(pattern) >= 0)
    );
  }

  /** @internal */
  protected override slotLayout(): SlotLayout {
    const shapeFor = (variable: Variable) => (this.#usesAdam(variable) ? variable.dims : undefined);
    return [
      [
        { name: "momentum", savedAs: ["momentums"] },
        { name: "velocity", savedAs: ["adam_velocities"], shapeFor },
      ],
    ];
  }

  /** @internal */
  protected override weightDecayOf(variable: Variable): number | null {
    return this.#settings[this.#usesAdam(variable) ? "adamWeightDecay" : "weightDecay"];
  }

  #orthogonalize(matrix: Tensor): Tensor {
    if (matrix.dims[0] > matrix.dims[1]) return transpose(this.#orthogonalize(transpose(matrix)));
    const { muonA, muonB, muonC, nsSteps } = this.#settings;
    let x = div(matrix, add(norm(matrix), 1e-7));
    for (let step = 0; step < nsSteps; step++) {
      const gram = matmul(x, x, { transposeB: true });
      x = add(mul(x, muonA), matmul(add(mul(gram, muonB), matmul(mul(gram, muonC), gram)), x));
    }
    return x;
  }

  protected update(variable: Variable, gradient: Tensor, { learningRate, count }: OptimizerStep): void {
    const { adamBeta1, adamBeta2, adamLrRatio, epsilon, momentum, nesterov, rmsRate } = this.#settings;
    const slot = this.slot(variable, "momentum");
    if (this.#usesAdam(variable)) {
      const size = sqrt(updateAverage(this.slot(variable, "velocity"), squared(gradient), adamBeta2));
      const rate = div(
        mul(mul(learningRate, adamLrRatio), sqrt(biasCorrection(count, adamBeta2))),
        biasCorrection(count, adamBeta1),
      );
      variable.assignSub(div(mul(updateAverage(slot, gradient, adamBeta1), rate), add(size, epsilon)));
      return;
    }
    const advance = (): Tensor => add(gradient, mul(slot, momentum));
    slot.assign(advance());
    const gain = rmsRate === null ? 1 : rmsRate * Math.sqrt(Math.max(...variable.dims));
    variable.assignSub(mul(this.#orthogonalize(nesterov ? advance() : slot), mul(learningRate, gain)));
  }
}
