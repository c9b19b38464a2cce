// Einsum. Its diagonals and transposes are views, so the usual equations become one contraction and no copy.

import { contract, iota } from "../../compiler/builders.ts";
import { select, type Value, zeros } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import { invalidArgument } from "../../core/errors.ts";
import { type Dims, indicesUpTo, type Shape, sizeOf, stridesOf, UNKNOWN } from "../../core/shape.ts";
import { equals, plus, type Size } from "../../core/size.ts";
import type { Tensor } from "../../core/tensor.ts";
import { conj, onesLike, unbroadcast } from "../compose.ts";
import { defineOp } from "../define.ts";
import {
  broadcastPart,
  distinct,
  type EinsumTerm,
  ELLIPSIS,
  type Equation,
  ellipsisShape,
  formatEquation,
  LETTERS,
  outputShape,
  parseEquation,
  spellOut,
} from "./equation.ts";

/** A value with a different label for each axis. Axes of size 1 are left out, which is all that broadcasting needs. */
interface Factor {
  readonly value: Value;
  readonly labels: EinsumTerm;
}

/** Axes that share a label become one, along their diagonal. */
function factorOf(value: Value, term: EinsumTerm): Factor {
  const labels = distinct(term.filter((_, axis) => !equals(value.dims[axis], 1)));
  const dense = stridesOf(value.dims);
  const shape = labels.map((label) => value.dims[term.indexOf(label)]);
  const strides = labels.map((label) =>
    dense.reduce((sum: Size, step, axis) => plus(sum, term[axis] === label ? step : 0), 0),
  );
  return { value: value.view({ shape, strides, offset: 0 }), labels };
}

/** Transposes the factor to this order of labels. A label that it lacks, or that is repeated, gets size 1. */
function arranged({ value, labels }: Factor, order: EinsumTerm): Value {
  const axes = order.map((label, at) => (order.indexOf(label) === at ? labels.indexOf(label) : -1));
  return value.permute(axes.filter((axis) => axis >= 0)).reshape(axes.map((axis) => value.dims[axis] ?? 1));
}

function sumAllBut(kept: EinsumTerm, { value, labels }: Factor): Factor {
  return {
    value: value.sum(indicesUpTo(labels.length).filter((axis) => !kept.includes(labels[axis]))),
    labels: labels.filter((label) => kept.includes(label)),
  };
}

/** Every label must be in at least two of `a`, `b` and `output`. */
function product(a: Factor, b: Factor, output: EinsumTerm): Factor {
  const only = (own: Factor, other: Factor): EinsumTerm =>
    output.filter((label) => own.labels.includes(label) && !other.labels.includes(label));
  const batch = output.filter((label) => a.labels.includes(label) && b.labels.includes(label));
  const depth = a.labels.filter((label) => !output.includes(label));
  const [rows, columns] = [only(a, b), only(b, a)];
  const labels = [...batch, ...rows, ...columns];

  if (depth.length === 0 || rows.length + columns.length === 0) {
    const order = [...output, ...depth];
    return sumAllBut(output, { value: arranged(a, order).mul(arranged(b, order)), labels: order });
  }
  // With the output's innermost axis among the columns, the result seldom needs a transpose.
  if (rows.includes(output[output.length - 1])) return product(b, a, output);

  const left = arranged(a, [...batch, ...rows, ...depth]);
  const right = arranged(b, [...batch, ...depth, ...columns]);
  const shared = batch.length + depth.length;
  const columnSizes = right.dims.slice(shared);
  const matrices = right.reshape([...right.dims.slice(0, shared), sizeOf(columnSizes)]);
  const result = contract(left, matrices, batch.length, depth.length);
  return { value: result.reshape([...result.dims.slice(0, -1), ...columnSizes]), labels };
}

/** A label that the output repeats puts the values on a diagonal, among zeros. */
function laidOut(factor: Factor, output: EinsumTerm, shape: Dims): Value {
  return output.reduce(
    (value, label, axis) => {
      const first = output.indexOf(label);
      return first === axis ? value : select(iota(shape, first).eq(iota(shape, axis)), value, zeros(value.dtype, []));
    },
    arranged(factor, output),
  );
}

function lowerEinsum(operands: readonly Value[], equation: Equation, shape: Dims): Value {
  const shapes = operands.map((operand) => operand.dims);
  const broadcastLabels = (broadcastPart(equation, shapes) as Dims).map((_, axis) => `${ELLIPSIS}${axis}`);
  const { inputs, output } = spellOut(equation, shapes, broadcastLabels);
  const [a, b] = operands.map((operand, i) => factorOf(operand, inputs[i]));
  const wanted = distinct(output.filter((_, axis) => !equals(shape[axis], 1)));
  const result = b
    ? product(sumAllBut([...wanted, ...b.labels], a), sumAllBut([...wanted, ...a.labels], b), wanted)
    : sumAllBut(wanted, a);
  return laidOut(result, output, shape);
}

/**
 * Replaces the ellipses with labels when no size of 1 can be broadcast. The gradient of the weights in `...a,ab->...b`
 * is then one matrix product, rather than a batch of them and a sum.
 */
function withoutBroadcasting(equation: Equation, operands: readonly Tensor[]): Equation {
  const shapes = operands.map(({ partialShape }) => partialShape);
  if (shapes.includes(null)) return equation;
  const [first, second = []] = equation.inputs.map((term, i) => ellipsisShape(term, shapes[i]) as Shape);
  const agree = first.every((size, axis) => {
    const other = second.at(axis - first.length);
    return other === undefined || (other === size && size !== UNKNOWN);
  });
  const count = Math.max(first.length, second.length);
  const unused = LETTERS.filter((letter) => !equation.inputs.some((term) => term.includes(letter)));
  return agree && count <= unused.length ? spellOut(equation, shapes as Shape[], unused.slice(0, count)) : equation;
}

/** Calls Einsum with a parsed equation. */
export function einsumOf(operands: readonly Tensor[], inputs: readonly EinsumTerm[], output: EinsumTerm): Tensor {
  return Einsum({ inputs: operands }, { equation: formatEquation({ inputs, output }) });
}

/** An operand's gradient is the same equation with that operand and the output changing places. */
function gradientOf(
  index: number,
  upstream: Tensor,
  operands: readonly Tensor[],
  { inputs, output }: Equation,
): Tensor {
  const own = inputs[index];
  const others = [upstream, ...operands.toSpliced(index, 1).map(conj)];
  const terms = [output, ...inputs.toSpliced(index, 1)];
  const isShared = (label: string): boolean => terms.some((term) => term.includes(label));
  const mayBroadcast = operands.length > 1 && output.includes(ELLIPSIS);
  if (!mayBroadcast && own.every(isShared)) return einsumOf(others, terms, own);

  // With the ellipsis in front, the usual rule undoes broadcasting.
  const reached = [ELLIPSIS, ...distinct(own).filter((label) => label !== ELLIPSIS && isShared(label))];
  const ones = onesLike(operands[index]);
  let gradient = einsumOf(others, terms, reached);
  if (mayBroadcast) gradient = unbroadcast(gradient, einsumOf([ones], [own], reached));
  // Multiplying by ones broadcasts the gradient over the axes that were summed in this operand alone.
  return own.every(isShared) ? einsumOf([gradient], [reached], own) : einsumOf([gradient, ones], [reached, own], own);
}

export const Einsum = defineOp("Einsum", {
  isContraction: true,
  inputs: { inputs: "N * T" },
  outputs: { output: "T" },
  attrs: { equation: attr.string(), N: attr.int(undefined, { minimum: 1 }), T: attr.type() },
  symbolic: true,
  shape({ inputs }, { equation, N }) {
    if (N > 2) throw invalidArgument(`takes one or two inputs, but got ${N}.`);
    return outputShape(
      parseEquation(equation, N),
      inputs.map(({ shape }) => shape),
    );
  },
  lower: ({ inputs }, { equation, N }, { dims }) => lowerEinsum(inputs, parseEquation(equation, N), dims),
  gradient: {
    saves: ["inputs"],
    inputs(upstream, { inputs }, { equation, N }) {
      const parsed = withoutBroadcasting(parseEquation(equation, N), inputs);
      return inputs.map((_, index) => gradientOf(index, upstream, inputs, parsed));
    },
  },
});
