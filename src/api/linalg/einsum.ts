// Einsum of any number of operands, as a chain of calls of the op, which takes one or two.

import type { NumericDType } from "../../core/dtypes.ts";
import { blame, invalidArgument } from "../../core/errors.ts";
import { sizeOf, UNKNOWN } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { einsumOf } from "../../ops/linalg/einsum.ts";
import {
  distinct,
  type EinsumTerm,
  ELLIPSIS,
  type Equation,
  outputShape,
  parseEquation,
} from "../../ops/linalg/equation.ts";
import { operands } from "../math/operands.ts";
import type { ListEntryLike } from "../types.ts";

interface Labelled {
  readonly tensor: Tensor;
  readonly term: EinsumTerm;
}

/** The size assumed for one that is unknown while tracing. It affects only the order of the products. */
const ASSUMED_SIZE = 64;

function parse(text: string, tensors: readonly Tensor[]): Equation {
  const compact = text.replace(/\s/g, "");
  const isExplicit = compact.includes("->");
  const { inputs, output } = parseEquation(isExplicit ? compact : `${compact}->`, tensors.length);
  const labels = inputs.flat();
  // An ellipsis sorts before all letters.
  const implied = distinct(labels).filter(
    (label) => label === ELLIPSIS || labels.indexOf(label) === labels.lastIndexOf(label),
  );
  const equation = { inputs, output: isExplicit ? output : implied.sort() };
  outputShape(
    equation,
    tensors.map(({ partialShape }) => partialShape),
  );
  return equation;
}

/** Multiplies the two factors whose product is smallest. */
function contractCheapest(factors: readonly Labelled[], output: EinsumTerm): Labelled[] {
  const choices = factors.flatMap((a, i) =>
    factors.slice(i + 1).map((b) => {
      const rest = factors.filter((factor) => factor !== a && factor !== b);
      const needed = [ELLIPSIS, ...output, ...rest.flatMap(({ term }) => term)];
      const term = distinct([...a.term, ...b.term]).filter((label) => needed.includes(label));
      const shape = outputShape({ inputs: [a.term, b.term], output: term }, [
        a.tensor.partialShape,
        b.tensor.partialShape,
      ]);
      return {
        a,
        b,
        rest,
        term,
        size: shape ? sizeOf(shape.map((size) => (size === UNKNOWN ? ASSUMED_SIZE : size))) : Infinity,
      };
    }),
  );
  const { a, b, rest, term } = choices.reduce((best, choice) => (choice.size < best.size ? choice : best));
  return [{ tensor: einsumOf([a.tensor, b.tensor], [a.term, b.term], term), term }, ...rest];
}

/**
 * Sums of products in Einstein's notation: `einsum("bij,bjk->bik", a, b)`. Labels missing from the output are summed
 * over, and `...` stands for axes that broadcast. Without `->`, the output has the labels that occur once, sorted.
 */
export function einsum<D extends NumericDType = "float32">(equation: string, ...inputs: ListEntryLike<D>[]): Tensor<D> {
  try {
    if (typeof equation !== "string") throw invalidArgument("the first argument must be the equation.");
    const tensors = operands(...inputs);
    const { inputs: terms, output } = parse(equation, tensors);
    let factors = tensors.map((tensor, i) => ({ tensor, term: terms[i] }));
    while (factors.length > 2) factors = contractCheapest(factors, output);
    return einsumOf(
      factors.map(({ tensor }) => tensor),
      factors.map(({ term }) => term),
      output,
    ) as Tensor<D>;
  } catch (error) {
    throw blame(error, "Einsum");
  }
}
