import "../../graph/control-flow/gradients/index.ts";
import { Tangents } from "../../autodiff/forward.ts";
import {
  type DenseGradientsOf,
  derivativeOf,
  identityOf,
  type OutputGradients,
  type TensorNest,
  tensorsIn,
  type UnconnectedOptions,
  valuesFor,
  wantsZeros,
} from "../../autodiff/nests.ts";
import { withRecorder } from "../../autodiff/recording.ts";
import { isInexact } from "../../core/dtypes.ts";
import { invalidArgument, refusePromise, StatusError } from "../../core/errors.ts";
import { packLeaves } from "../../core/nest.ts";
import { checkOptions } from "../../core/options.ts";
import { densify, zerosLike } from "../../ops/compose.ts";

/** Computes Jacobian-vector products alongside the values: how results change as the primals move along the tangents. */
export class ForwardAccumulator {
  readonly #tangents = new Tangents();

  /** `tangents` has the structure, dtypes and shapes of `primals`, which are tensors or variables. */
  constructor(primals: TensorNest, tangents: OutputGradients) {
    const flat = tensorsIn(primals, "ForwardAccumulator: each primal");
    const given = valuesFor(primals, tangents);
    if (given.length !== flat.length)
      throw invalidArgument(`ForwardAccumulator: there are ${flat.length} primals, but ${given.length} tangents.`);
    for (const [i, primal] of flat.entries()) {
      if (!isInexact(primal.dtype))
        throw invalidArgument(`ForwardAccumulator: a primal must be floating or complex, not ${primal.dtype}.`);
      if (this.#tangents.isWatching(identityOf(primal)))
        throw invalidArgument("ForwardAccumulator: one tensor is given as a primal twice. Add its tangents instead.");
      this.#tangents.of.set(
        identityOf(primal),
        densify(derivativeOf(primal, given[i], "ForwardAccumulator: a tangent")),
      );
    }
  }

  /** Runs a synchronous callback, carries the tangents through its ops, and returns its result. */
  record<T>(callback: () => T): T {
    return refusePromise(withRecorder(this.#tangents, callback), "ForwardAccumulator.record");
  }

  /** The tangent of each target, which has its shape. */
  jvp<const T extends TensorNest, U extends "none" | "zero" = "none">(
    targets: T,
    options: UnconnectedOptions<U> = {},
  ): DenseGradientsOf<T, U extends "zero" ? never : null> {
    checkOptions("ForwardAccumulator.jvp", options, ["unconnectedGradients"]);
    const zeros = wantsZeros(options);
    const found = tensorsIn(targets, "ForwardAccumulator: each target").map((target) => {
      const tangent = this.#tangents.of.get(identityOf(target));
      if (tangent instanceof StatusError) throw tangent;
      return tangent ?? (zeros ? zerosLike(target) : null);
    });
    return packLeaves(targets, found) as DenseGradientsOf<T, never>;
  }
}
