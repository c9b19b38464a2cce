import { describeValue, fromValues, type Values } from "../core/create.ts";
import { currentContext, inContext } from "../core/dispatch.ts";
import type { DType } from "../core/dtypes.ts";
import { failedPrecondition, invalidArgument, refusePromise } from "../core/errors.ts";
import { leavesOf, packLeaves } from "../core/nest.ts";
import { formatShape, shapesCompatible } from "../core/shape.ts";
import { Tensor } from "../core/tensor.ts";
import { onesLike } from "../ops/compose.ts";
import { IndexedSlices } from "../ops/indexed-slices.ts";
import { Variable } from "../ops/state/variable.ts";
import { isDifferentiable } from "./backward.ts";
import { Trace } from "./trace.ts";

/** A tensor, or arrays and plain objects of tensors to any depth. */
export type TensorNest = Tensor | readonly TensorNest[] | { readonly [key: string]: TensorNest };

/** Gradients in the structure of their sources. `null` marks a source that the targets do not depend on. */
export type GradientsOf<S> =
  S extends Tensor<infer D extends DType>
    ? Tensor<D> | IndexedSlices<D> | null
    : { -readonly [K in keyof S]: GradientsOf<S[K]> };

/** What flows into each target. `null` stands for ones. */
export type OutputGradients =
  Tensor | IndexedSlices | number | null | readonly OutputGradients[] | { readonly [key: string]: OutputGradients };

export interface GradientTapeOptions {
  /** Allows more than one call of `gradient`. The tape then keeps what it saved until it is itself dropped. */
  readonly persistent?: boolean;
  /** Whether trainable variables are watched as they are read. True by default. */
  readonly watchAccessedVariables?: boolean;
}

export interface GradientOptions {
  /** The gradients that flow into the targets, in their structure. Ones by default. */
  readonly outputGradients?: OutputGradients;
}

function tensorsIn(nest: unknown, role: string): Tensor[] {
  return leavesOf(nest).map((leaf) => {
    if (!(leaf instanceof Tensor))
      throw invalidArgument(`GradientTape: each ${role} must be a tensor, but one is ${describeValue(leaf)}.`);
    return leaf;
  });
}

/** A variable is known to a tape by its handle. */
const identityOf = (tensor: Tensor): Tensor => (tensor instanceof Variable ? tensor.handle : tensor);

function seedFor(target: Tensor, given: unknown): Tensor | IndexedSlices {
  if (given === null || given === undefined) return onesLike(target);
  if (given instanceof IndexedSlices) return given;
  const seed = given instanceof Tensor ? given.operand() : fromValues(given as Values, target.dtype);
  if (seed.dtype !== target.dtype || !shapesCompatible(seed.staticShape, target.staticShape)) {
    throw invalidArgument(
      `GradientTape: an output gradient is ${seed.dtype} ${formatShape(seed.staticShape)}, but its target is ` +
        `${target.dtype} ${formatShape(target.staticShape)}.`,
    );
  }
  return seed;
}

/** Records ops so that their gradients can be taken. */
export class GradientTape {
  readonly #persistent: boolean;
  #trace: Trace | undefined;

  constructor(options: GradientTapeOptions = {}) {
    this.#persistent = options.persistent ?? false;
    this.#trace = new Trace(options.watchAccessedVariables ?? true);
  }

  #open(): Trace {
    if (this.#trace) return this.#trace;
    throw failedPrecondition(
      "GradientTape: this tape has given its gradients. Make it with { persistent: true } to use it again.",
    );
  }

  /** Runs a synchronous callback, records its ops on watched tensors, and returns its result. */
  record<T>(callback: () => T): T {
    const trace = this.#open();
    const context = currentContext();
    const recorders = context.recorders.includes(trace) ? context.recorders : [...context.recorders, trace];
    return refusePromise(inContext({ ...context, recorders }, callback), "GradientTape.record");
  }

  /** Marks tensors as sources. Trainable variables need no call. Integer tensors have no gradient, and are ignored. */
  watch(tensors: TensorNest): void {
    const trace = this.#open();
    for (const tensor of tensorsIn(tensors, "watched value"))
      if (isDifferentiable(tensor)) trace.watch(identityOf(tensor));
  }

  /** The gradient of the sum of the targets for each source. */
  gradient<const S extends TensorNest>(targets: TensorNest, sources: S, options: GradientOptions = {}): GradientsOf<S> {
    const trace = this.#open();
    const [flatTargets, flatSources] = [tensorsIn(targets, "target"), tensorsIn(sources, "source")];
    const given =
      options.outputGradients === undefined ? flatTargets.map(() => null) : leavesOf(options.outputGradients);
    if (given.length !== flatTargets.length) {
      throw invalidArgument(
        `GradientTape: there are ${flatTargets.length} targets, but ${given.length} output gradients.`,
      );
    }
    if (!this.#persistent) this.#trace = undefined;

    // A persistent tape that is still recording also records its own backward pass, as TensorFlow's does.
    const context = currentContext();
    const recorders = context.recorders.filter((recorder) => this.#persistent || recorder !== trace);
    const gradients = inContext({ ...context, recorders }, () =>
      trace.backpropagate(
        flatTargets.map(identityOf),
        (i) => seedFor(flatTargets[i], given[i]),
        flatSources.map(identityOf),
        !this.#persistent,
      ),
    );
    return packLeaves(sources, gradients) as GradientsOf<S>;
  }
}
