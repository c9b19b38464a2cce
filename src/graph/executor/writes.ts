// Finds the resources that a function changes. A loop, a branch or a call has the effect "write" even if it only reads,
// so the functions that it runs are searched too.

import { isInvariant, sourceOf } from "../control-flow/functions.ts";
import type { Operation, SymbolicTensor } from "../graph.ts";
import type { FunctionGraph } from "../tracer.ts";
import { functionsOf } from "../walk.ts";

/** The position of a resource that is not a parameter, such as one that is found by name. */
export const NOT_A_PARAMETER = -1;

/** Deeper functions, and recursive ones, count as changing every resource that they are given. */
const MAX_DEPTH = 64;

const found = new WeakMap<FunctionGraph, readonly number[]>();

/** The handles that a node writes through. `undefined` stands for one that is not among its inputs. */
function writtenBy(node: Operation, depth: number): (SymbolicTensor | undefined)[] {
  const { control, isCall } = node.op.definition;
  const handles = node.inputs.filter(({ dtype }) => dtype === "resource");
  const functions = (control || isCall) && depth < MAX_DEPTH ? functionsOf(node) : [];
  if (functions.length === 0) return handles;
  // A branch's first input is its selector.
  const operands = node.inputs.slice(control && control !== "loop" ? 1 : 0);
  const positions = functions.flatMap((fn) => writtenParameters(fn, depth + 1));
  const movesHandles =
    control === "loop" &&
    operands.some(({ dtype }, i) => dtype === "resource" && !isInvariant(node.attrs.body as FunctionGraph, i));
  return movesHandles && positions.length > 0 ? [undefined] : positions.map((position) => operands[position]);
}

/** The position among the function's inputs of each resource that it may change. */
export function writtenParameters(fn: FunctionGraph, depth = 0): readonly number[] {
  const known = found.get(fn);
  if (known) return known;
  const positions = new Map(fn.inputs.map((input, i) => [input, i]));
  const handles = fn.body.flatMap((node) => (node.op.effect === "write" ? writtenBy(node, depth) : []));
  const written = [...new Set(handles.map((handle) => (handle && positions.get(sourceOf(handle))) ?? NOT_A_PARAMETER))];
  found.set(fn, written);
  return written;
}
