// Turns TF1's loops into While nodes. A TF1 loop is a frame: values come in through Enter, go round through Merge,
// Switch and NextIteration, and leave through Exit.

import { invalidArgument, unimplemented } from "../../core/errors.ts";
import { sourceOf } from "../control-flow/functions.ts";
import { StatelessWhile, While } from "../control-flow/loops.ts";
import type { Operation, SymbolicTensor } from "../graph.ts";
import { constantNode, createNode, parameterFor, Substitutes } from "../passes/rewrite.ts";
import type { FunctionGraph } from "../tracer.ts";
import { inDependencyOrder, predecessorsOf } from "../walk.ts";
import { scalarCheck } from "./branches.ts";
import { Enter, Exit, Merge, NextIteration, Switch } from "./flow-ops.ts";

/** Each level of nesting takes some of JavaScript's stack. */
const MAX_DEPTH = 100;

/** The nodes of an outermost loop, in order. `members` has them all, and `own` leaves out those of inner loops. */
interface LoopNodes {
  readonly name: string;
  readonly members: Operation[];
  readonly own: Operation[];
}

class LoopFrame {
  readonly parent: LoopFrame | undefined;
  readonly depth: number;
  readonly loop: LoopNodes | undefined;
  readonly #children = new Map<string, LoopFrame>();

  constructor(parent?: LoopFrame, name = "") {
    this.parent = parent;
    this.depth = parent ? parent.depth + 1 : 0;
    this.loop = parent && (parent.loop ?? { name, members: [], own: [] });
    if (this.depth > MAX_DEPTH) throw invalidArgument(`The loop ${name} is nested more than ${MAX_DEPTH} deep.`);
  }

  child(name: string): LoopFrame {
    return this.#children.get(name) ?? (this.#children.set(name, new LoopFrame(this, name)).get(name) as LoopFrame);
  }
}

/** The outermost loop of each node that is in one. */
function findLoops(fn: FunctionGraph): Map<Operation, LoopNodes> {
  const root = new LoopFrame();
  const loops = new Map<Operation, LoopNodes>();
  /** The frame of each node's outputs. */
  const frames = new Map<Operation, LoopFrame>();
  const refuse = ({ name, type }: Operation, problem: string): Error =>
    invalidArgument(`Node ${name} (${type}) ${problem}.`);

  for (const node of fn.body) {
    const [outer = root, ...others] = predecessorsOf(node).map((source) => frames.get(source) ?? root);
    if (others.some((other) => other !== outer)) throw refuse(node, "has inputs from different frames");
    const frame = node.is(Enter) ? outer.child(node.attrs.frame_name as string) : outer;
    const { loop, depth, parent = root } = frame;
    if (!loop) {
      if (node.is(Exit, NextIteration)) throw refuse(node, "is in no loop");
      continue;
    }
    frames.set(node, node.is(Exit) ? parent : frame);
    loops.set(node, loop);
    loop.members.push(node);
    if (depth === 1) loop.own.push(node);
  }

  for (const node of fn.body) {
    const isStray = ({ operation }: SymbolicTensor): boolean => frames.get(operation) !== frames.get(node);
    if (node.is(Merge) && node.inputs.some((input) => input.operation.is(NextIteration) && isStray(input)))
      throw refuse(node, "has inputs from different frames");
  }
  for (const node of [...fn.outputs.map(({ operation }) => operation), ...fn.controlOutputs]) {
    if (frames.get(node)?.loop) throw refuse(node, "is inside a loop, so it cannot be fetched");
  }
  return loops;
}

/** Splits a loop into a condition and a body. Their parameters are the loop variables, and then the invariants. */
class LoopSplitter {
  readonly #loop: LoopNodes;
  /** The Merge node of each loop variable. */
  readonly #merges: Operation[];
  /** The Enter node of each loop variable and invariant. */
  readonly enters: Operation[];
  readonly exits: Operation[];
  readonly #predicate: SymbolicTensor;
  /** The Switch nodes on the loop's predicate. */
  readonly #switches: ReadonlySet<Operation>;

  constructor(loop: LoopNodes) {
    const { own } = loop;
    this.#loop = loop;
    this.#merges = own.filter(
      (node) => node.is(Merge) && node.inputs.some(({ operation }) => operation.is(NextIteration)),
    );
    this.enters = [
      ...this.#merges.map((merge) => this.#inputOf(merge, Enter)),
      ...own.filter((node) => node.is(Enter) && node.attrs.is_constant),
    ];
    this.exits = own.filter((node) => node.is(Exit));
    const leaving = this.exits[0] && sourceOf(this.exits[0].inputs[0]).operation;
    if (!leaving?.is(Switch))
      throw this.#refuse(this.exits[0] ?? own[0], "does not lead out of it through a Switch and an Exit");
    this.#predicate = sourceOf(leaving.inputs[1]);
    this.#switches = new Set(own.filter((node) => node.is(Switch) && sourceOf(node.inputs[1]) === this.#predicate));
  }

  #refuse({ name, type }: Operation, problem: string): Error {
    return unimplemented(
      `The loop ${this.#loop.name} cannot become a While, since its node ${name} (${type}) ${problem}.`,
    );
  }

  #inputOf(merge: Operation, kind: typeof Enter | typeof NextIteration): Operation {
    const found = merge.inputs.map(sourceOf).find(({ operation }) => operation.is(kind));
    if (found && merge.inputs.length === 2) return found.operation;
    throw this.#refuse(merge, "does not merge one Enter with one NextIteration");
  }

  /** The tensors that stand for the parameters inside the frame. */
  get #parameters(): SymbolicTensor[] {
    return this.enters.map((enter, i) => (this.#merges[i] ?? enter).outputs[0]);
  }

  /** For each Exit, the result of the While that it gives. */
  get exitIndices(): number[] {
    const indices = new Map(this.#parameters.map((parameter, i) => [parameter, i]));
    return this.exits.map((exit) => {
      const { operation, index } = sourceOf(exit.inputs[0]);
      const found = this.#switches.has(operation) && index === 0 && indices.get(sourceOf(operation.inputs[0]));
      if (typeof found === "number") return found;
      throw this.#refuse(exit, "does not give the last value of a loop variable");
    });
  }

  /** The members that the roots need within one iteration. Only the body can read from the loop's Switch nodes. */
  #neededBy(roots: readonly Operation[], isBody: boolean): Operation[] {
    const [parameters, own] = [new Set(this.#parameters), new Set(this.#loop.own)];
    const given = new Set([...parameters].map(({ operation }) => operation));
    const needed = new Set(roots);
    for (const node of needed) {
      if (given.has(node)) continue;
      if (own.has(node) && node.is(Enter)) throw this.#refuse(node, "is read in the first iteration only");
      const inputs = this.#switches.has(node) ? node.inputs.slice(0, 1) : node.inputs;
      for (const input of inputs) {
        const { operation, index } = input;
        const isMissing = this.#switches.has(operation) ? !isBody || index === 0 : given.has(operation) && index > 0;
        if (isMissing) throw this.#refuse(node, `reads ${input.name}, which is not a value of that part of the loop`);
        needed.add(operation);
      }
      // The condition waits for the control inputs of the Switch nodes.
      if (!this.#switches.has(node)) for (const source of node.controlInputs) needed.add(source);
    }
    return this.#loop.members.filter((node) => needed.has(node) && !given.has(node));
  }

  #toFunction(
    part: string,
    nodes: readonly Operation[],
    outputs: SymbolicTensor[],
    controlOutputs: Operation[],
  ): FunctionGraph {
    const substitutes = new Substitutes();
    const body: Operation[] = [];
    const parameters = this.#parameters;
    const inputs = parameters.map((tensor) => parameterFor(tensor.operation.name, tensor.info()));
    substitutes.bind(parameters, inputs);
    // A constant is repeated inside the loop, where it can be folded.
    for (const enter of this.enters.slice(this.#merges.length)) {
      const { value } = enter.inputs[0].info();
      if (value) substitutes.bind(enter.outputs, body[body.push(constantNode(enter.name, value)) - 1].outputs);
    }
    for (const node of nodes) {
      const [data] = substitutes.tensors(node.inputs);
      if (this.#switches.has(node)) substitutes.set(node, [data, data], [data.operation]);
      else body.push(substitutes.copy(node));
    }
    const fn = { name: `${this.#loop.name}/${part}`, inputs, captured: [], body, outputs, controlOutputs };
    return substitutes.applyTo(fn, body);
  }

  split(): { cond: FunctionGraph; body: FunctionGraph } {
    const nexts = this.#merges.map((merge) => this.#inputOf(merge, NextIteration));
    const awaited = [...this.#merges, ...this.#switches, ...this.exits].flatMap((node) => node.controlInputs);
    const predicates = [...this.#switches].map(({ inputs }) => inputs[1].operation);
    const inCond = this.#neededBy([...predicates, ...awaited], false);
    const inBody = this.#neededBy(nexts, true).filter((node) => !nexts.includes(node));
    // A node that both need runs in both, which is harmless unless it changes state.
    const stateful = new Set(inCond.filter(({ op }) => op.effect && op.effect !== "read"));
    const shared = inBody.find((node) => stateful.has(node));
    if (shared) throw this.#refuse(shared, "has an effect that both the condition and the body depend on");

    const check = scalarCheck(this.#loop.name, this.#predicate);
    const nextValues = nexts.map(({ inputs }) => inputs[0]);
    const cond = this.#toFunction("cond", [...inCond, check], [...check.outputs], awaited);
    const body = this.#toFunction(
      "body",
      inBody,
      nextValues,
      nexts.flatMap((node) => node.controlInputs),
    );
    return { cond, body: { ...body, outputs: [...body.outputs, ...body.inputs.slice(nexts.length)] } };
  }
}

/** Replaces each outermost loop. `lowerInner` is applied to the condition and the body of each. */
export function lowerFrames(fn: FunctionGraph, lowerInner: (fn: FunctionGraph) => FunctionGraph): FunctionGraph {
  if (!fn.body.some((node) => node.is(Enter, Exit, NextIteration))) return fn;
  const loops = findLoops(fn);
  const [parameters, substitutes] = [new Set(fn.inputs.map(({ operation }) => operation)), new Substitutes()];
  const partOf = (node: Operation): Operation | LoopNodes => loops.get(node) ?? node;
  const parts = inDependencyOrder(fn.body.map(partOf), (part) =>
    ("own" in part ? part.own.filter((node) => node.is(Enter)) : [part])
      .flatMap(predecessorsOf)
      .filter((node) => !parameters.has(node))
      .map(partOf),
  );

  const nodes = parts.map((part) => {
    if (!("own" in part)) return substitutes.copy(part);
    const splitter = new LoopSplitter(part);
    const { enters, exits, exitIndices } = splitter;
    const { cond, body } = splitter.split();
    const inputs = substitutes.tensors(enters.map((enter) => enter.inputs[0]));
    const T = inputs.map(({ dtype }) => dtype);
    const loop = createNode({
      name: part.name,
      op: (part.members.some(({ op }) => op.effect) ? While : StatelessWhile).op,
      inputs,
      attrs: { T, cond: lowerInner(cond), body: lowerInner(body), output_shapes: [], parallel_iterations: 1 },
      controlInputs: substitutes.nodes(enters.flatMap(({ controlInputs }) => controlInputs)),
    });
    for (const [i, exit] of exits.entries()) substitutes.set(exit, [loop.outputs[exitIndices[i]]], [loop]);
    return loop;
  });
  return substitutes.applyTo(fn, nodes);
}
