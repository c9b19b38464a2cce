// Backpropagates through one op, and sums the gradients that reach one tensor.

import type { Attrs } from "../core/attrs.ts";
import { isInexact } from "../core/dtypes.ts";
import { blame, notFound } from "../core/errors.ts";
import { withUnknownSizes } from "../core/pending.ts";
import { groupByName, isListArgument } from "../core/signature.ts";
import type { Tensor } from "../core/tensor.ts";
import { ConcatV2 } from "../ops/array/joins.ts";
import { ZerosLike } from "../ops/array/shapes.ts";
import { densify, zerosLike } from "../ops/compose.ts";
import type { DefinedOp } from "../ops/define.ts";
import type { Gradient } from "../ops/definition.ts";
import { IndexedSlices } from "../ops/indexed-slices.ts";
import { AddN } from "../ops/math/arithmetic.ts";
import { Cast } from "../ops/math/cast.ts";

export const isDifferentiable = ({ dtype }: Tensor): boolean =>
  isInexact(dtype) || dtype === "resource" || dtype === "variant";

/** The gradient of a tensor that no gradient flows into. */
export const zeroGradient = (x: Tensor): Tensor => (x.dtype === "variant" ? ZerosLike({ x }) : zerosLike(x));

export interface ForwardCall {
  readonly op: DefinedOp;
  readonly attrs: Attrs;
  readonly inputs: readonly Tensor[];
  readonly outputs: readonly Tensor[];
}

/** For each input and then each output, whether the gradients of the `wanted` inputs read its value. */
export function savedFlags(op: DefinedOp, attrs: Attrs, wanted: readonly boolean[]): boolean[] {
  const { gradient } = op.definition;
  const inputs = gradient?.bilinear ? wanted.toReversed() : op.flagsFor(op.inputs, attrs, gradient?.saves);
  return [...inputs, ...op.flagsFor(op.outputs, attrs, gradient?.saves)];
}

/** The gradient of each input that is `wanted`, from those of the outputs. */
export function backward(
  { op, attrs, inputs, outputs }: ForwardCall,
  upstreams: readonly Gradient[],
  wanted: readonly boolean[],
): Gradient[] {
  const { gradient } = op.definition;
  if (!gradient)
    throw notFound(`${op.name}: this op has no gradient. Pass its result through tf.stopGradient if none is needed.`);
  const dense = upstreams.map((upstream, i) => {
    if (upstream) return densify(upstream);
    return gradient.keepsMissingUpstream || !isInexact(outputs[i].dtype) ? null : zerosLike(outputs[i]);
  });
  const forward = { ...groupByName(op.outputs, attrs, outputs), ...groupByName(op.inputs, attrs, inputs) };
  const wantedByName = groupByName(op.inputs, attrs, wanted);
  const args = [op.packResults(dense, attrs), forward, attrs, wantedByName];
  try {
    const shared = withUnknownSizes(() => gradient.all?.(...args)) as Record<string, unknown> | undefined;
    return op.inputs.flatMap((argument) => {
      const flags = [wantedByName[argument.name]].flat();
      const own = gradient[argument.name] as ((...given: unknown[]) => unknown) | undefined;
      const found = flags.includes(true)
        ? own
          ? withUnknownSizes(() => own(...args))
          : shared?.[argument.name]
        : undefined;
      const list = (isListArgument(argument) ? found : [found]) as Gradient[] | undefined;
      return flags.map((flag, i) => (flag && list?.[i]) || null);
    });
  } catch (error) {
    throw blame(error, `The gradient of ${op.name}`);
  }
}

/** Sums gradients. The result stays sparse if every term is. */
export function sumGradients(terms: readonly (Tensor | IndexedSlices)[]): Tensor | IndexedSlices {
  if (terms.length === 1) return terms[0];
  if (!terms.every((term) => term instanceof IndexedSlices)) return AddN({ inputs: terms.map(densify) });
  const mixed = terms.some(({ indices }) => indices.dtype !== terms[0].indices.dtype);
  const indices = terms.map((term) => (mixed ? Cast({ x: term.indices }, { DstT: "int64" }) : term.indices));
  const values = terms.map((term) => term.values);
  return new IndexedSlices(ConcatV2({ values, axis: 0 }), ConcatV2({ values: indices, axis: 0 }), terms[0].denseShape);
}
