import "../../graph/control-flow/gradients/index.ts";
import { isDifferentiable } from "../../autodiff/backward.ts";
import {
  type DenseGradientsOf,
  derivativeOf,
  type GradientsOf,
  identityOf,
  type OutputGradients,
  type TensorNest,
  tensorsIn,
  type UnconnectedOptions,
  valuesFor,
  wantsZeros,
} from "../../autodiff/nests.ts";
import { withoutRecorder, withRecorder } from "../../autodiff/recording.ts";
import { TapeRecord } from "../../autodiff/tape-record.ts";
import { failedPrecondition, invalidArgument, refusePromise } from "../../core/errors.ts";
import { packLeaves } from "../../core/nest.ts";
import { checkOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import { densify, onesLike, zerosLike } from "../../ops/compose.ts";
import { type Variable, variableBehind } from "../../ops/state/variable.ts";
import { batchJacobianOf, type JacobianSettings, jacobiansOf, type Pullback } from "./jacobian.ts";

export type { DenseGradientsOf, GradientsOf, OutputGradients, TensorNest, UnconnectedOptions };

export interface GradientTapeOptions {
  /** Allows more than one call of `gradient`. The tape then keeps what it saved until it is itself dropped. */
  readonly persistent?: boolean;
  /** Whether trainable variables are watched as they are read. True by default. */
  readonly watchAccessedVariables?: boolean;
}

export interface GradientOptions<U extends "none" | "zero" = "none" | "zero"> extends UnconnectedOptions<U> {
  /** The gradients that flow into the targets, in their structure. Ones by default, and where one is `null`. */
  readonly outputGradients?: OutputGradients;
}

export interface JacobianOptions<U extends "none" | "zero" = "none" | "zero"> extends UnconnectedOptions<U> {
  /** How many rows of the Jacobian are computed together. Fewer take less memory. */
  readonly parallelIterations?: number;
}

function jacobianSettings(caller: string, options: JacobianOptions): JacobianSettings {
  const { parallelIterations } = checkOptions(caller, options, ["unconnectedGradients", "parallelIterations"]);
  if (parallelIterations !== undefined && !(Number.isInteger(parallelIterations) && parallelIterations > 0))
    throw invalidArgument(`${caller}: parallelIterations must be a positive integer, but is ${parallelIterations}.`);
  return { zeroIfUnconnected: wantsZeros(options), parallelIterations };
}

/** Records ops so that their gradients can be taken. */
export class GradientTape {
  readonly #persistent: boolean;
  readonly #trace: TapeRecord;
  #isSpent = false;

  constructor(options: GradientTapeOptions = {}) {
    checkOptions("GradientTape", options, ["persistent", "watchAccessedVariables"]);
    this.#persistent = options.persistent ?? false;
    this.#trace = new TapeRecord(options.watchAccessedVariables ?? true);
  }

  #open(): TapeRecord {
    if (!this.#isSpent) return this.#trace;
    throw failedPrecondition(
      "GradientTape: this tape has given its gradients. Make it with { persistent: true } to use it again.",
    );
  }

  /** Runs a synchronous callback, records its ops on watched tensors, and returns its result. */
  record<T>(callback: () => T): T {
    return refusePromise(withRecorder(this.#open(), callback), "GradientTape.record");
  }

  /** Inside `record`, runs a synchronous callback that this tape does not see. Other tapes still do. */
  stopRecording<T>(callback: () => T): T {
    return refusePromise(withoutRecorder(this.#trace, callback), "GradientTape.stopRecording");
  }

  /** Marks tensors as sources. Trainable variables need no call. Integer tensors have no gradient, and are ignored. */
  watch(tensors: TensorNest): void {
    const trace = this.#open();
    for (const tensor of tensorsIn(tensors, "GradientTape: each watched value"))
      if (isDifferentiable(tensor)) trace.watch(identityOf(tensor));
  }

  /** The variables that this tape watches, in the order in which they were first watched. */
  watchedVariables(): Variable[] {
    return [...this.#trace.handles].flatMap((handle) => variableBehind(handle) ?? []);
  }

  /** Discards everything that was recorded and watched, so that the tape can be used again. */
  reset(): void {
    this.#trace.clear();
    this.#isSpent = false;
  }

  /** The gradient of the sum of the targets for each source. */
  gradient<const S extends TensorNest, U extends "none" | "zero" = "none">(
    targets: TensorNest,
    sources: S,
    options: GradientOptions<U> = {},
  ): GradientsOf<S, U extends "zero" ? never : null> {
    checkOptions("GradientTape.gradient", options, ["outputGradients", "unconnectedGradients"]);
    const flatTargets = tensorsIn(targets, "GradientTape: each target");
    const flatSources = tensorsIn(sources, "GradientTape: each source");
    const { outputGradients = null } = options;
    const given = outputGradients === null ? flatTargets.map(() => null) : valuesFor(targets, outputGradients);
    if (given.length !== flatTargets.length) {
      throw invalidArgument(
        `GradientTape: there are ${flatTargets.length} targets, but ${given.length} output gradients.`,
      );
    }
    const zeros = wantsZeros(options);
    const gradients = this.#runBackward(() =>
      this.#trace.backpropagate(
        flatTargets.map(identityOf),
        (i) =>
          given[i] === null || given[i] === undefined
            ? onesLike(flatTargets[i])
            : derivativeOf(flatTargets[i], given[i], "GradientTape: an output gradient"),
        flatSources.map(identityOf),
        !this.#persistent,
      ),
    );
    // Slices are for updating a few rows of a variable. Any other gradient is for further arithmetic.
    const filled = flatSources.map((source, i) => {
      const gradient = gradients[i] ?? (zeros ? zerosLike(source) : null);
      return gradient && identityOf(source).dtype !== "resource" ? densify(gradient) : gradient;
    });
    return packLeaves(sources, filled) as GradientsOf<S, never>;
  }

  /**
   * The derivative of each element of the target by each element of each source, with the shape
   * `[...target.shape, ...source.shape]`. The backward passes for all elements of the target run together.
   */
  jacobian<const S extends TensorNest, U extends "none" | "zero" = "none">(
    target: Tensor,
    sources: S,
    options: JacobianOptions<U> = {},
  ): DenseGradientsOf<S, U extends "zero" ? never : null> {
    const settings = jacobianSettings("GradientTape.jacobian", options);
    const flatSources = tensorsIn(sources, "GradientTape: each source");
    const pullback = this.#pullback(target, flatSources);
    const jacobians = this.#runBackward(() => jacobiansOf(target, flatSources, pullback, settings));
    return packLeaves(sources, jacobians) as DenseGradientsOf<S, never>;
  }

  /**
   * The Jacobian of `target[i]` by `source[i]` for each `i`, with the shape `[...target.shape, ...source.shape.slice(1)]`.
   * `target[i]` must not depend on the rest of the batch.
   */
  batchJacobian<S extends Tensor, U extends "none" | "zero" = "none">(
    target: Tensor,
    source: S,
    options: JacobianOptions<U> = {},
  ): DenseGradientsOf<S, U extends "zero" ? never : null> {
    const settings = jacobianSettings("GradientTape.batchJacobian", options);
    const pullback = this.#pullback(target, tensorsIn([source], "GradientTape: the source"));
    return this.#runBackward(() => batchJacobianOf(target, source, pullback, settings)) as DenseGradientsOf<S, never>;
  }

  #pullback(target: Tensor, sources: readonly Tensor[]): Pullback {
    if (tensorsIn(target, "GradientTape: the target")[0] !== target)
      throw invalidArgument("GradientTape: the target of a Jacobian must be one tensor.");
    return (seed) => this.#trace.backpropagate([identityOf(target)], () => seed, sources.map(identityOf), false);
  }

  /** Runs backward passes. A persistent tape that is still recording records them too, as TensorFlow's does. */
  #runBackward<T>(passes: () => T): T {
    const trace = this.#open();
    if (this.#persistent) return passes();
    this.#isSpent = true;
    try {
      return withoutRecorder(trace, passes);
    } finally {
      trace.release();
    }
  }
}
