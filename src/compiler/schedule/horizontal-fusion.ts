// Joins elementwise kernels that walk the same elements into one with several results: the moments and the weight of an
// optimiser's step, say, or the gates of a recurrent cell. That saves passes over memory, and meetings of the threads.

import { sizeOf } from "../../core/shape.ts";
import { estimateOf, exampleOf } from "../../core/size.ts";
import { costOf, highWordOf, type Term } from "../templates/formula.ts";
import type { Value } from "../value.ts";
import { viewsEqual } from "../view.ts";
import type { Body, ViewAccess } from "./body.ts";
import { alignAxes, collapsed, viewsOf, withViews } from "./epilogues.ts";
import { bufferOf, type Fused, readsOf, writeOf } from "./fusion.ts";
import { isIota } from "./loop-launch.ts";

/** More operands than integer registers, or a longer formula, would spill. */
const [MAX_OPERANDS, MAX_COST] = [12, 160];
/** How many earlier kernels are considered. */
const WINDOW = 12;
const MIN_ROW = 8;

const sameAs = (term: number, { value: { dtype } }: ViewAccess): Term => ({
  op: "bitcast",
  args: [term],
  from: dtype,
  dtype,
});

/** The operands that a body writes, each with the term that it gets. */
function storesOf({ formula, operands }: Body): [ViewAccess, number][] {
  const early = formula.flatMap((term): [ViewAccess, number][] =>
    term.op === "store" ? [[operands[term.index], term.args[0]]] : [],
  );
  return [...early, [operands[operands.length - 1], formula.length - 1]];
}

/** Both bodies over the same axes, if vectors can run along the last in all their operands. */
function align(first: Body, second: Body): [Body, Body] | undefined {
  const [own, other] = [first, second].map((body) => collapsed(viewsOf(body)));
  const split = sizeOf(own[0].shape) === sizeOf(other[0].shape) ? alignAxes(own, other[0].shape) : undefined;
  const matched = split && alignAxes(other, split[0].shape);
  if (!split || !matched || estimateOf(split[0].shape.at(-1) ?? 0) < MIN_ROW) return undefined;
  const areDense = [...split, ...matched].every(({ strides }) => strides.at(-1) === 0 || strides.at(-1) === 1);
  return areDense ? [withViews(first, split), withViews(second, matched)] : undefined;
}

/** One body that does the work of both, unless the second reads what the first writes elsewhere. */
function join(first: Body, second: Body): Body | undefined {
  const stores = storesOf(first);
  // Anywhere but as the last operand, an iota stands for its numbers and not for memory.
  if (stores.some(([access]) => isIota(access))) return undefined;
  const operands = [...first.operands];
  const parameters = { ...first.parameters };
  const formula: Term[] = [
    ...first.formula,
    { op: "store", index: operands.length - 1, args: [first.formula.length - 1] },
  ];
  const isSame = (a: ViewAccess, b: ViewAccess): boolean => a.value === b.value && viewsEqual(a.view, b.view);

  const moved: number[] = [];
  for (const term of second.formula) {
    if (term.op === "operand") {
      const read = second.operands[term.index];
      const written = stores.filter(([{ value }]) => value === bufferOf(read.value));
      const known =
        written.length > 0
          ? written.find(([access]) => isSame(access, read))?.[1]
          : formula.findIndex((other) => other.op === "operand" && isSame(operands[other.index], read));
      if (known === undefined) return undefined;
      moved.push(known >= 0 ? known : formula.push({ op: "operand", index: operands.push(read) - 1 }) - 1);
      continue;
    }
    const name = `joined${formula.length}`;
    if (term.op === "parameter") parameters[name] = second.parameters[term.name];
    if (term.op === "parameter" && highWordOf(term.name) in second.parameters)
      parameters[highWordOf(name)] = second.parameters[highWordOf(term.name)];
    const changes = {
      ...("args" in term && { args: term.args.map((arg) => moved[arg]) }),
      ...(term.op === "parameter" && { name }),
      ...(term.op === "store" && { index: operands.push(second.operands[term.index]) - 1 }),
    };
    moved.push(formula.push({ ...term, ...changes } as Term) - 1);
  }
  // A body's result is its last term, and a plain copy may have added none.
  const result = moved[moved.length - 1];
  if (result !== formula.length - 1) formula.push(sameAs(result, second.operands[second.operands.length - 1]));
  operands.push(second.operands[second.operands.length - 1]);
  return operands.length <= MAX_OPERANDS && costOf(formula) <= MAX_COST ? { formula, operands, parameters } : undefined;
}

/** A map that no later kernel has needed yet, so that it may still move down. */
interface Open {
  readonly position: number;
  readonly written: readonly Value[];
  /** The buffers that it walks through whole, by which it is related to others. */
  readonly walked: readonly Value[];
}

/** A value that only its own kernel now reads need not be written. */
function withoutDeadStores(kernels: readonly Fused[], results: readonly Value[]): Fused[] {
  const needed = new Set([...results, ...kernels.flatMap(readsOf)].map(bufferOf));
  for (const kernel of kernels) if (kernel.kind === "opaque") needed.add(kernel.value);
  return kernels.map((kernel) => {
    if (kernel.kind !== "map") return kernel;
    const { formula, operands } = kernel.store;
    const keep = (term: Term): Term =>
      term.op === "store" && !needed.has(operands[term.index].value)
        ? sameAs(term.args[0], operands[term.index])
        : term;
    return { kind: "map", store: { ...kernel.store, formula: formula.map(keep) } };
  });
}

export function fuseHorizontally(kernels: readonly Fused[], results: readonly Value[]): Fused[] {
  const result: (Fused | undefined)[] = [...kernels];
  let open: Open[] = [];
  for (const [position, kernel] of kernels.entries()) {
    let reads = readsOf(kernel).map(bufferOf);
    if (kernel.kind !== "map") {
      // A scatter goes on where a copy left off.
      reads = [...reads, writeOf(kernel)];
      open = open.filter(({ written }) => !written.some((value) => reads.includes(value)));
      continue;
    }
    const size = exampleOf(sizeOf(kernel.store.operands[0].view.shape));
    const walked = [...reads, writeOf(kernel)].filter((value) => exampleOf(value.count) >= size);
    let body = kernel.store;
    const rest: Open[] = [];
    for (const other of open.toReversed()) {
      const isRelated = other.walked.some((value) => walked.includes(value));
      const aligned = isRelated && align((result[other.position] as typeof kernel).store, body);
      const joined = aligned && join(...aligned);
      if (joined) [body, result[other.position]] = [joined, undefined];
      if (joined) walked.push(...other.walked);
      else if (!other.written.some((value) => reads.includes(value))) rest.unshift(other);
    }
    result[position] = { kind: "map", store: body };
    const written = storesOf(body).map(([{ value }]) => value);
    open = [...rest.slice(-WINDOW), { position, written, walked }];
  }
  return withoutDeadStores(
    result.filter((kernel) => kernel !== undefined),
    results,
  );
}
