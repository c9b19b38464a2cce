// Lays a function out for running: a slot for each tensor, and for each node what it must wait for.

import type { PartialShape } from "../../core/shape.ts";
import { TensorListGetItem } from "../../ops/lists/access.ts";
import { ReadVariableOp } from "../../ops/state/variables.ts";
import { EffectChains } from "../effects.ts";
import type { Operation, SymbolicTensor } from "../graph.ts";
import { Aliases } from "../passes/aliases.ts";
import type { FunctionGraph } from "../tracer.ts";

/** A node, with the slots that hold its inputs and outputs. */
export interface Task {
  readonly operation: Operation;
  readonly inputs: readonly number[];
  readonly outputs: readonly number[];
  /** The nodes that must have run first, with those that give its inputs. */
  readonly after: readonly Operation[];
}

export interface Layout {
  readonly tasks: readonly Task[];
  /** The parameters take the first slots. */
  readonly inputs: readonly number[];
  readonly outputs: readonly number[];
  /** For each slot, the index of the last task that reads it. */
  readonly lastReaders: Int32Array;
  /** The slots that tend to hold the same tensor in run after run, so that work on them alone is worth caching. */
  readonly invariant: ReadonlySet<number>;
  /** The slots of the constants and invariant tensors that go into products, with what tracing knew of their shapes. */
  readonly weights: ReadonlyMap<number, PartialShape>;
}

/**
 * Effects happen in the order of the body. A control edge from an op on known resources only repeats that order, and
 * may delay an op on other resources, which would split a segment. So only edges between conflicting accesses are kept.
 */
function orderOfEffects(aliases: Aliases): (node: Operation) => readonly Operation[] {
  const chains = new EffectChains();
  const ordered = new Set<Operation>();
  return (node) => {
    const { op, controlInputs, outputs } = node;
    const { effect } = op.definition;
    const kept = controlInputs.filter((source) => !ordered.has(source));
    // Ops that make handles need no ordering, unlike random ops.
    if (!effect || (effect === "own" && outputs[0]?.dtype === "resource")) return kept;
    const touched = aliases.touchedBy(node);
    if (touched?.length) ordered.add(node);
    // An op that reads without a handle finds its resource by name.
    const before = chains.before(effect, touched?.length ? touched : undefined);
    chains.append(node, effect, touched);
    return [...kept, ...before];
  };
}

function findInvariant(fn: FunctionGraph, aliases: Aliases, invariantInputs: readonly boolean[]): Set<SymbolicTensor> {
  const writes = fn.body.filter(({ op }) => op.definition.effect === "write");
  const written = new Set(writes.flatMap((node) => aliases.touchedBy(node) ?? []));
  const invariant = new Set(fn.inputs.filter((_, i) => invariantInputs[i]));
  for (const node of fn.body) {
    const isInvariant = node.is(ReadVariableOp)
      ? aliases.touchedBy(node)?.every((resource) => !written.has(resource))
      : node.op.definition.isIdentity && node.inputs.every((input) => invariant.has(input));
    if (isInvariant) for (const output of node.outputs) invariant.add(output);
  }
  return invariant;
}

function findWeights({ body }: FunctionGraph, invariant: ReadonlySet<SymbolicTensor>): SymbolicTensor[] {
  const fixed = new Set(invariant);
  for (const { op, inputs, outputs, constant } of body)
    if (constant || (!op.definition.effect && inputs.length > 0 && inputs.every((input) => fixed.has(input))))
      for (const output of outputs) fixed.add(output);
  const factors = body.flatMap(({ op, inputs }) => (op.definition.isContraction ? inputs : []));
  const reached = new Set(factors.filter((factor) => fixed.has(factor)));
  const weights: SymbolicTensor[] = [];
  for (const tensor of reached) {
    if (invariant.has(tensor) || tensor.operation.constant) weights.push(tensor);
    else for (const input of tensor.operation.inputs) reached.add(input);
  }
  return weights;
}

/** Every other node waits for these, which takes time in proportion to their number. */
const MAX_EARLY_READS = 32;

/**
 * The reads of list items whose indices follow from scalars alone, after the nodes that compute those. If these come first,
 * a loop body's arithmetic stays in one segment, where otherwise the part that needs no item would run before the reads.
 */
function earlyReads({ inputs, body }: FunctionGraph): Set<Operation> {
  const isScalar = ({ dtype, partialShape }: SymbolicTensor): boolean =>
    partialShape?.length === 0 && dtype !== "resource";
  const early = new Set(inputs.filter(isScalar).map(({ operation }) => operation));
  for (const node of body) {
    const follows =
      !node.op.effect &&
      [...node.inputs.map(({ operation }) => operation), ...node.controlInputs].every((source) => early.has(source));
    if (follows && (node.constant || node.is(TensorListGetItem) || node.outputs.every(isScalar))) early.add(node);
  }
  const needed = new Set(body.filter((node) => early.has(node) && node.is(TensorListGetItem)));
  for (const node of needed)
    for (const source of [...node.inputs.map(({ operation }) => operation), ...node.controlInputs]) needed.add(source);
  return needed;
}

export function layOut(fn: FunctionGraph, areDistinct: boolean, invariantInputs: readonly boolean[]): Layout {
  const aliases = new Aliases(fn, areDistinct);
  const effectsBefore = orderOfEffects(aliases);
  const slots = new Map<SymbolicTensor, number>();
  const slotOf = (tensor: SymbolicTensor): number => slots.get(tensor) ?? slots.set(tensor, slots.size).size - 1;
  const inputs = fn.inputs.map(slotOf);
  const early = earlyReads(fn);
  const reads = fn.body.filter((node) => early.has(node) && node.is(TensorListGetItem)).slice(-MAX_EARLY_READS);
  const ordered = [true, false].flatMap((isEarly) => fn.body.filter((node) => early.has(node) === isEarly));
  const tasks = ordered.map((operation) => ({
    operation,
    inputs: operation.inputs.map(slotOf),
    outputs: operation.outputs.map(slotOf),
    after: operation.inputs
      .map((input) => input.operation)
      .concat(effectsBefore(operation), early.has(operation) ? [] : reads),
  }));
  const outputs = fn.outputs.map(slotOf);
  const lastReaders = new Int32Array(slots.size).fill(-1);
  for (const [i, task] of tasks.entries()) for (const slot of task.inputs) lastReaders[slot] = i;
  const invariant = findInvariant(fn, aliases, invariantInputs);
  return {
    tasks,
    inputs,
    outputs,
    lastReaders,
    invariant: new Set([...invariant].map(slotOf)),
    weights: new Map(findWeights(fn, invariant).map((weight) => [slotOf(weight), weight.partialShape])),
  };
}
