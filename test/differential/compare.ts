// Runs a program eagerly and compiled, and compares its result and gradients with the reference's.

import * as tf from "../../src/index.ts";
import { seededNumbers } from "../support/random.ts";
import type { Leaf, Node, Program } from "./programs.ts";
import { type Disturb, peakOf, Reference, type Shape, sizeOf } from "./reference.ts";

/** As a share of an array's largest value. */
const TOLERANCE = 2e-5;
/** A little more than float32 loses in one op, again as a share of the largest value. */
const ROUNDING = 1e-6;
/** Both of those shrink with the precision of the dtype. */
const PRECISION = { float32: 1, float64: 2 ** -29 };
const ROUNDING_TRIALS = 12;

const isLeaf = (node: Node): node is Leaf => "kind" in node;
const isWatched = (node: Node): boolean => isLeaf(node) && (node.kind === "input" || node.kind === "weight");

const valuesOf = ({ nodes }: Program, leaf: Leaf, seed: number): Float32Array =>
  seededNumbers(sizeOf(leaf.shape), 1000 * seed + nodes.indexOf(leaf), -leaf.scale, leaf.scale);
const upstreamOf = ({ nodes }: Program): Float32Array => seededNumbers(sizeOf(nodes.at(-1)!.shape), -2);

function evaluate<T>({ nodes }: Program, leaf: (leaf: Leaf) => T, call: (node: any, inputs: T[]) => T): Map<Node, T> {
  const values = new Map<Node, T>();
  const find = (node: Node) => values.get(node)!;
  for (const node of nodes) values.set(node, isLeaf(node) ? leaf(node) : call(node, node.inputs.map(find)));
  return values;
}

/** The result, and then any gradients. */
function runReference(program: Program, reference = new Reference()): Float64Array[] {
  const values = evaluate(
    program,
    (leaf) => reference.leaf(leaf.shape, valuesOf(program, leaf, 0)),
    ({ operation }, inputs) => operation.naive(reference, ...inputs),
  );
  const result = values.get(program.nodes.at(-1)!)!;
  if (!program.hasGradients) return [result.values];
  reference.differentiate(result, upstreamOf(program));
  return [result.values, ...program.nodes.filter(isWatched).map((node) => values.get(node)!.gradient)];
}

const inputsOf = ({ nodes }: Program): Leaf[] => nodes.filter(isLeaf).filter(({ kind }) => kind === "input");

/**
 * The program as a function of the seed for its inputs and variables. Given its `instances`, it can be run at the
 * sizes of any of them.
 */
function prepare(
  program: Program,
  compiles: boolean,
  instances?: readonly Program[],
): (seed: number, at?: Program) => tf.Tensor[] {
  const { dtype } = program;
  const tensorOf = (leaf: Leaf, seed: number, at = program) =>
    tf.tensor(valuesOf(at, leaf, seed), { shape: leaf.shape, dtype });
  const upstreamAt = (at: Program) => tf.tensor(upstreamOf(at), { shape: at.nodes.at(-1)!.shape, dtype });
  const [leaves, inputs] = [program.nodes.filter(isLeaf), inputsOf(program)];
  const captured = new Map<Leaf, tf.Tensor>();
  for (const leaf of leaves.filter(({ kind }) => kind !== "input"))
    captured.set(leaf, leaf.kind === "constant" ? tensorOf(leaf, 0) : tf.variable(tensorOf(leaf, 0)));

  const forward = (given: tf.Tensor[]) =>
    evaluate(
      program,
      (leaf) => captured.get(leaf) ?? given[inputs.indexOf(leaf)],
      ({ operation }, operands) => operation.run(...operands),
    );
  const last = program.nodes.at(-1)!;
  const body = (...given: tf.Tensor[]): tf.Tensor[] => {
    if (!program.hasGradients) return [tf.convertToTensor(forward(given).get(last)!)];
    const tape = new tf.GradientTape();
    let values!: Map<Node, tf.Tensor>;
    const result = tape.record(() => {
      for (const input of given) tape.watch(input);
      values = forward(given);
      return tf.convertToTensor(values.get(last)!);
    });
    const sources = program.nodes.filter(isWatched);
    const outputGradients = given[inputs.length] ?? upstreamAt(program);
    const gradients = tape.gradient(
      result,
      sources.map((node) => values.get(node)!),
      { outputGradients },
    );
    return [
      result,
      ...gradients.map((gradient, i) => tf.convertToTensor(gradient ?? tf.zerosLike(values.get(sources[i])!))),
    ];
  };
  const specOf = (shapes: Shape[]) =>
    new tf.TensorSpec(
      shapes[0].map((size, axis) => (shapes.every((shape) => shape[axis] === size) ? size : null)),
      dtype,
    );
  const inputSignature = instances
    ? [
        ...inputs.map((_, i) => specOf(instances.map((at) => inputsOf(at)[i].shape))),
        specOf(instances.map(({ nodes }) => nodes.at(-1)!.shape)),
      ]
    : inputs.map(({ shape }) => new tf.TensorSpec([null, ...shape.slice(1)], dtype));
  const run = compiles ? tf.function(body, instances || program.hasUnknownSizes ? { inputSignature } : {}) : body;
  return (seed, at = program) => {
    for (const [leaf, tensor] of captured) if (tensor instanceof tf.Variable) tensor.assign(tensorOf(leaf, seed));
    return run(...inputsOf(at).map((leaf) => tensorOf(leaf, seed, at)), ...(instances ? [upstreamAt(at)] : []));
  };
}

/**
 * How far rounding alone moves each element. Where sums cancel, or a value lies at the kink of a ReLU or a maximum, that
 * is further than the tolerance, in any float32 implementation.
 */
function sensitivityOf(program: Program, expected: Float64Array[]): Float64Array[] {
  const distances = expected.map((values) => new Float64Array(values.length));
  let seed = 0;
  const disturb: Disturb = (values, ...factors) => {
    const scale = factors.length > 0 ? peakOf(factors[0]) * peakOf(factors[1]) : peakOf(values);
    const [noise, size] = [seededNumbers(values.length, seed++), PRECISION[program.dtype] * ROUNDING * scale];
    for (let i = 0; i < values.length; i++) values[i] += size * noise[i];
  };
  for (let trial = 0; trial < ROUNDING_TRIALS; trial++) {
    for (const [i, values] of runReference(program, new Reference(disturb)).entries())
      distances[i] = distances[i].map((most, j) => Math.max(most, Math.abs(values[j] - expected[i][j])));
  }
  // Winograd's method spreads an error over its tile, so no element is held to less than the median.
  return distances.map((own) => {
    const median = own.toSorted()[own.length >> 1];
    return own.map((distance) => Math.max(distance, median));
  });
}

/** Gives a check of the program's results, which throws at the first difference from the reference. */
function checkFor(program: Program): (results: tf.Tensor[], way: string) => void {
  const expected = runReference(program);
  let sensitivity: Float64Array[] | undefined;
  return (results, way) => {
    const shapes = [program.nodes.at(-1)!, ...program.nodes.filter(isWatched)].map(({ shape }) => shape);
    for (const [i, wanted] of expected.entries()) {
      const what = `${way}: ${i === 0 ? "the result" : `gradient ${i - 1}`}`;
      if (`${results[i].shape}` !== `${shapes[i]}`) throw new Error(`${what} has shape [${results[i].shape}]`);
      const [actual, tolerance] = [
        results[i].dataSync() as Float32Array,
        PRECISION[program.dtype] * TOLERANCE * peakOf(wanted),
      ];
      for (let j = 0; j < wanted.length; j++) {
        const distance = Math.abs(actual[j] - wanted[j]);
        if (distance <= tolerance) continue;
        sensitivity ??= sensitivityOf(program, expected);
        if (!(distance <= tolerance + 4 * sensitivity[i][j]))
          throw new Error(`${what} has ${actual[j]} at ${j}, not ${wanted[j]}`);
      }
    }
  };
}

export function compare(program: Program, backends: readonly tf.BackendName[]): void {
  const check = checkFor(program);
  for (const backend of backends) {
    tf.config.backend = backend;
    check(prepare(program, false)(0), `${backend}, eager`);
    // A first call on other values shows whether anything of it, such as packed weights, outlives its use.
    const compiled = prepare(program, true);
    compiled(1);
    check(compiled(0), `${backend}, compiled`);
  }
}

/** Runs one compiled function on the sizes of each instance of a program in turn. */
export function compareOverSizes(instances: readonly Program[], backends: readonly tf.BackendName[]): void {
  const checks = instances.map(checkFor);
  for (const backend of backends) {
    tf.config.backend = backend;
    const compiled = prepare(instances[0], true, instances);
    for (const [i, at] of instances.entries())
      checks[i](compiled(0, at), `${backend}, inputs of [${inputsOf(at)[0].shape}]`);
  }
}
