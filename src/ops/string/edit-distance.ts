import { attr } from "../../core/attrs.ts";
import { blank, numbersOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { formatShape, mergeDims, type Shape, stridesOf, UNKNOWN, withRank } from "../../core/shape.ts";
import type { HostTensor, TensorInfo } from "../../core/tensor.ts";
import { defineOp } from "../define.ts";
import { shapeFrom } from "../inference.ts";
import { type Key, keysOf } from "./keys.ts";

function levenshtein(from: readonly Key[], to: readonly Key[]): number {
  // After step i, costs[j] is the distance from the first i elements to the first j.
  const costs = Int32Array.from({ length: to.length + 1 }, (_, j) => j);
  for (let i = 1; i <= from.length; i++) {
    let diagonal = costs[0]++;
    for (let j = 1; j <= to.length; j++) {
      const replaced = diagonal + (from[i - 1] === to[j - 1] ? 0 : 1);
      diagonal = costs[j];
      costs[j] = Math.min(replaced, costs[j] + 1, costs[j - 1] + 1);
    }
  }
  return costs[to.length];
}

/** Checks the three parts of a sparse tensor against each other, and gives its dense shape. */
function denseShapeOf(name: string, indices: TensorInfo, values: TensorInfo, shape: TensorInfo) {
  const [count, rank] = withRank(indices.shape, 2, `${name}_indices`);
  mergeDims(count, withRank(values.shape, 1, `${name}_values`)[0], `the counts of ${name}'s indices and values`);
  const dense = shapeFrom(shape, `${name}_shape`);
  mergeDims(rank, dense?.length ?? UNKNOWN, `the ranks of ${name}'s indices and shape`);
  if (dense && dense.length < 2) throw invalidArgument(`${name} must have at least rank 2, but has ${dense.length}.`);
  return dense;
}

/** The sequences along a sparse tensor's last axis, by their flat position in `shape`, which lacks that axis. */
function sequencesOf(indices: HostTensor, values: HostTensor, shape: Shape): Map<number, Key[]> {
  const [coordinates, keys, strides] = [numbersOf(indices), keysOf(values), stridesOf(shape)];
  const sequences = new Map<number, Key[]>();
  for (let entry = 0; entry < keys.length; entry++) {
    let position = 0;
    for (const [axis, size] of shape.entries()) {
      const index = coordinates[entry * (shape.length + 1) + axis];
      if (index < 0 || index >= size) {
        throw invalidArgument(`entry ${entry} has index ${index} on axis ${axis}, outside ${formatShape(shape)}.`);
      }
      position += index * strides[axis];
    }
    if (!sequences.has(position)) sequences.set(position, []);
    sequences.get(position)?.push(keys[entry]);
  }
  return sequences;
}

export const EditDistance = defineOp("EditDistance", {
  inputs: {
    hypothesis_indices: "int64",
    hypothesis_values: "T",
    hypothesis_shape: "int64",
    truth_indices: "int64",
    truth_values: "T",
    truth_shape: "int64",
  },
  outputs: { output: "float32" },
  attrs: { normalize: attr.bool(true), T: attr.type() },
  shape({ hypothesis_indices, hypothesis_values, hypothesis_shape, truth_indices, truth_values, truth_shape }) {
    const hypothesis = denseShapeOf("hypothesis", hypothesis_indices, hypothesis_values, hypothesis_shape);
    const truth = denseShapeOf("truth", truth_indices, truth_values, truth_shape);
    if (!hypothesis || !truth) return null;
    mergeDims(hypothesis.length, truth.length, "the ranks of hypothesis and truth");
    return truth
      .slice(0, -1)
      .map((size, axis) => ([size, hypothesis[axis]].includes(UNKNOWN) ? UNKNOWN : Math.max(size, hypothesis[axis])));
  },
  kernel({ hypothesis_indices, hypothesis_values, truth_indices, truth_values }, { normalize }, { shapes }) {
    const output = blank("float32", shapes);
    const hypotheses = sequencesOf(hypothesis_indices, hypothesis_values, shapes);
    const truths = sequencesOf(truth_indices, truth_values, shapes);
    for (const position of new Set([...hypotheses.keys(), ...truths.keys()])) {
      const truth = truths.get(position) ?? [];
      output.storage[position] = levenshtein(hypotheses.get(position) ?? [], truth) / (normalize ? truth.length : 1);
    }
    return output;
  },
  gradient: null,
});
