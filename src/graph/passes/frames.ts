// Turns each outermost TF1 loop into one node. The loops inside it get their turn when it first runs.

import { invalidArgument } from "../../core/errors.ts";
import type { Operation, SymbolicTensor } from "../graph.ts";
import { inDependencyOrder, predecessorsOf } from "../order.ts";
import { FrameOp } from "../tf1/frame-op.ts";
import type { FunctionGraph } from "../tracer.ts";
import { createNode, identityNode, parameterFor, Substitutes } from "./rewrite.ts";

/** Deeper loops are refused, since each level of them takes some of JavaScript's stack. */
const MAX_DEPTH = 100;

/** An outermost loop. `members` are in order, and include the nodes of the other three lists. */
class Loop {
  readonly name: string;
  readonly members: Operation[] = [];
  readonly enters: Operation[] = [];
  readonly nexts: Operation[] = [];
  readonly exits: Operation[] = [];

  constructor(name: string) {
    this.name = name;
  }
}

class Frame {
  readonly parent: Frame | undefined;
  readonly depth: number;
  readonly loop: Loop | undefined;
  readonly #children = new Map<string, Frame>();

  constructor(parent?: Frame, name = "") {
    this.parent = parent;
    this.depth = parent ? parent.depth + 1 : 0;
    this.loop = parent && (parent.loop ?? new Loop(name));
    if (this.depth > MAX_DEPTH) throw invalidArgument(`The loop ${name} is nested more than ${MAX_DEPTH} deep.`);
  }

  child(name: string): Frame {
    return this.#children.get(name) ?? (this.#children.set(name, new Frame(this, name)).get(name) as Frame);
  }
}

/** The loop of each node that is in one. */
function findLoops(fn: FunctionGraph): Map<Operation, Loop> {
  const root = new Frame();
  const loops = new Map<Operation, Loop>();
  /** Where each node's outputs go. */
  const frames = new Map<Operation, Frame>();
  const refuse = ({ name, type }: Operation, fault: string): Error =>
    invalidArgument(`Node ${name} (${type}) ${fault}.`);

  for (const node of fn.body) {
    const [outer = root, ...others] = predecessorsOf(node).map((source) => frames.get(source) ?? root);
    if (others.some((other) => other !== outer)) throw refuse(node, "has inputs from different frames");
    const frame = node.type === "Enter" ? outer.child(node.attrs.frame_name as string) : outer;
    const { loop, depth, parent = root } = frame;
    if (!loop) {
      if (node.type === "Exit" || node.type === "NextIteration") throw refuse(node, "is in no loop");
      continue;
    }
    frames.set(node, node.type === "Exit" ? parent : frame);
    loops.set(node, loop);
    loop.members.push(node);
    if (depth === 1 && node.type === "Enter") loop.enters.push(node);
    if (depth === 1 && node.type === "NextIteration") loop.nexts.push(node);
    if (depth === 1 && node.type === "Exit") loop.exits.push(node);
  }

  for (const node of fn.body) {
    const isStray = ({ operation }: SymbolicTensor): boolean => frames.get(operation) !== frames.get(node);
    if (
      node.type === "Merge" &&
      node.inputs.some((input) => input.operation.type === "NextIteration" && isStray(input))
    )
      throw refuse(node, "has inputs from different frames");
  }
  for (const node of [...fn.outputs.map(({ operation }) => operation), ...fn.controlOutputs]) {
    if (frames.get(node)?.loop) throw refuse(node, "is inside a loop, so it cannot be fetched");
  }
  return loops;
}

function toFrameOp({ name, members, enters, nexts, exits }: Loop, { options }: FunctionGraph): FrameOp {
  const parameters = new Map(
    [...enters, ...nexts].map((node) => [node, parameterFor(node.name, { dtype: node.outputs[0].dtype, shape: null })]),
  );
  const substitutes = new Substitutes();
  const results = new Map<Operation, SymbolicTensor>();
  const [entering, leaving] = [new Set(enters), new Set([...exits, ...nexts])];
  for (const next of nexts) substitutes.set(next, [parameters.get(next) as SymbolicTensor], []);

  const body = members.map((node) => {
    if (leaving.has(node)) {
      const result = identityNode(
        node.name,
        substitutes.tensors(node.inputs)[0],
        substitutes.nodes(node.controlInputs),
      );
      results.set(node, result.outputs[0]);
      return result;
    }
    if (!entering.has(node)) return substitutes.copy(node);
    // A node of its own, so that control edges from it can be dead.
    const entered = identityNode(node.name, parameters.get(node) as SymbolicTensor);
    substitutes.set(node, entered.outputs, [entered]);
    return entered;
  });
  substitutes.closeLoops(body);

  const outputs = [...leaving].map((node) => results.get(node) as SymbolicTensor);
  const isConstant = enters.map(({ attrs }) => attrs.is_constant as boolean);
  const inputs = [...parameters.values()];
  return new FrameOp(
    { name, options, captured: [], body, inputs, outputs, controlOutputs: [], isConstant },
    exits.length,
  );
}

export function lowerFrames(fn: FunctionGraph): FunctionGraph {
  if (!fn.body.some(({ type }) => type === "Enter" || type === "Exit" || type === "NextIteration")) return fn;
  const loops = findLoops(fn);
  const [parameters, substitutes] = [new Set(fn.inputs.map(({ operation }) => operation)), new Substitutes()];
  const partOf = (node: Operation): Operation | Loop => loops.get(node) ?? node;
  const parts = inDependencyOrder(fn.body.map(partOf), (part) =>
    (part instanceof Loop ? part.enters : [part])
      .flatMap(predecessorsOf)
      .filter((node) => !parameters.has(node))
      .map(partOf),
  );

  const body = parts.flatMap((part) => {
    if (!(part instanceof Loop)) return substitutes.copy(part);
    const enters = part.enters.map(({ name, inputs, controlInputs }) =>
      identityNode(name, substitutes.tensors(inputs)[0], substitutes.nodes(controlInputs)),
    );
    const inputs = enters.map(({ outputs }) => outputs[0]);
    const attrs = { Tin: inputs.map(({ dtype }) => dtype), Tout: part.exits.map(({ outputs }) => outputs[0].dtype) };
    const loop = createNode({ name: part.name, op: toFrameOp(part, fn), inputs, attrs });
    const exits = part.exits.map((exit, i) => {
      const exited = identityNode(exit.name, loop.outputs[i]);
      substitutes.set(exit, exited.outputs, [exited]);
      return exited;
    });
    return [...enters, loop, ...exits];
  });
  return substitutes.applyTo(fn, body);
}
