// Einsum equations: their parts, and the sizes that their labels stand for.

import { invalidArgument } from "../../core/errors.ts";
import { broadcastShapes, type Dims, formatShape, mergeDims, type PartialDims, UNKNOWN } from "../../core/shape.ts";
import type { Size } from "../../core/size.ts";

export const ELLIPSIS = "...";
export const LETTERS = [..."abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"];

/** One label for each axis, or an ellipsis for any number of axes. */
export type EinsumTerm = readonly string[];

export interface Equation {
  readonly inputs: readonly EinsumTerm[];
  readonly output: EinsumTerm;
}

export const distinct = (term: EinsumTerm): string[] => [...new Set(term)];

export const formatEquation = ({ inputs, output }: Equation): string =>
  `${inputs.map((term) => term.join("")).join(",")}->${output.join("")}`;

export function parseTerm(text: string): EinsumTerm {
  const term: EinsumTerm = text.match(/\.\.\.|./gs) ?? [];
  if (term.some((label) => ".,->".includes(label)) || term.indexOf(ELLIPSIS) !== term.lastIndexOf(ELLIPSIS)) {
    throw invalidArgument(`subscripts must be labels and at most one ellipsis, but are "${text}".`);
  }
  return term;
}

export function parseEquation(text: string, inputCount: number): Equation {
  const sides = text.split("->");
  if (sides.length !== 2) throw invalidArgument(`the equation must have exactly one "->", but is "${text}".`);
  const [inputs, output] = [sides[0].split(",").map(parseTerm), parseTerm(sides[1])];
  if (inputs.length !== inputCount) {
    throw invalidArgument(`the equation "${text}" names ${inputs.length} inputs, but there are ${inputCount}.`);
  }
  const stray = output.find((label) => label !== ELLIPSIS && !inputs.some((term) => term.includes(label)));
  if (stray) throw invalidArgument(`the output label "${stray}" of "${text}" is in no input.`);
  return { inputs, output };
}

/** The part of a shape that the term's ellipsis covers. */
export function ellipsisShape<S extends Size = number>(term: EinsumTerm, shape: PartialDims<S>): PartialDims<S> {
  const at = term.indexOf(ELLIPSIS);
  if (shape && (at < 0 ? shape.length !== term.length : shape.length < term.length - 1)) {
    throw invalidArgument(`the subscripts "${term.join("")}" do not fit an input of shape ${formatShape(shape)}.`);
  }
  return at < 0 ? [] : (shape?.slice(at, at + shape.length - term.length + 1) ?? null);
}

/** The equation with labels in place of each ellipsis. As in broadcasting, a shorter one takes the last of them. */
export function spellOut({ inputs, output }: Equation, shapes: readonly Dims[], labels: EinsumTerm): Equation {
  const replace = (term: EinsumTerm, by: EinsumTerm): EinsumTerm =>
    term.flatMap((label) => (label === ELLIPSIS ? by : label));
  return {
    inputs: inputs.map((term, i) => replace(term, labels.slice(labels.length - (shapes[i].length - term.length + 1)))),
    output: replace(output, labels),
  };
}

/** The broadcast shape of the inputs' ellipses. */
export function broadcastPart({ inputs }: Equation, shapes: readonly PartialDims[]): PartialDims {
  return inputs.map((term, i) => ellipsisShape(term, shapes[i])).reduce((a, b) => broadcastShapes(a, b));
}

/** Checks the inputs' shapes against the equation, and gives the output's. */
export function outputShape(equation: Equation, shapes: readonly PartialDims[]): PartialDims {
  const { inputs, output } = equation;
  const broadcast = broadcastPart(equation, shapes);
  const sizes = new Map<string, Size>();
  for (const [i, term] of inputs.entries()) {
    for (const [at, label] of term.entries()) {
      if (label === ELLIPSIS) continue;
      const size = shapes[i]?.at(at > term.indexOf(ELLIPSIS) ? at - term.length : at) ?? UNKNOWN;
      sizes.set(label, mergeDims(sizes.get(label) ?? UNKNOWN, size, `the sizes of the axes labelled "${label}"`));
    }
  }
  if (output.includes(ELLIPSIS) && !broadcast) return null;
  if (!output.includes(ELLIPSIS) && broadcast?.length) {
    throw invalidArgument(`the output needs an ellipsis for the inputs' axes ${formatShape(broadcast)}.`);
  }
  return output.flatMap((label) => sizes.get(label) ?? (broadcast as Dims));
}
