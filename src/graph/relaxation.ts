// Lets a function that keeps meeting new sizes stop tracing, with one trace in which the sizes that vary are unknown.

import { isHandle } from "../core/dtypes.ts";
import { type PartialShape, relaxShapes, type Shape, shapesCompatible } from "../core/shape.ts";
import type { Tensor } from "../core/tensor.ts";
import { relaxedTracing } from "../core/unknown-size.ts";
import type { FunctionTrace } from "./concrete-function.ts";

const MAX_SAMPLES = 32;

/** The traces for arguments that differ only in their sizes. */
export class TraceFamily {
  relaxed: FunctionTrace | undefined;
  /** The shapes that were traced exactly, which shows that the function accepts them. */
  #samples: (readonly Shape[])[] = [];
  #needsExactSizes = false;

  addExact(tensors: readonly Tensor[]): void {
    if (this.#samples.length < MAX_SAMPLES) this.#samples.push(tensors.map(({ dims }) => dims));
  }

  /** The relaxed trace for these tensors, if each of their sizes is known to be fixed or to vary. */
  traceFor(
    tensors: readonly Tensor[],
    trace: (samples: readonly (readonly Shape[])[]) => FunctionTrace,
  ): FunctionTrace | undefined {
    const { relaxed } = this;
    if (relaxed && tensors.every(({ dims }, i) => shapesCompatible(dims, relaxed.graph.inputs[i].partialShape)))
      return relaxed;
    const samples = [...this.#samples];
    const isCovered = ({ dtype, dims }: Tensor, i: number): boolean =>
      !isHandle(dtype) && shapesCompatible(dims, samples.map((shapes): PartialShape => shapes[i]).reduce(relaxShapes));
    if (this.#needsExactSizes || samples.length < 2 || !tensors.every(isCovered)) return undefined;

    const outer = { ...relaxedTracing };
    Object.assign(relaxedTracing, { isActive: true, wasSpoiled: false });
    try {
      const traced = trace(samples);
      if (!relaxedTracing.wasSpoiled) this.relaxed = traced;
    } catch {
      // Whatever needed exact sizes, the exact trace that follows has them, and reports any real error.
    } finally {
      Object.assign(relaxedTracing, outer);
    }
    this.#needsExactSizes = this.relaxed === relaxed;
    return this.#needsExactSizes ? undefined : this.relaxed;
  }
}
