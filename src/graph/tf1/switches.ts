// Turns TF1's Switch and Merge into If. This file finds each node's guard and removes the Switch nodes.
// `nestInBranches` then moves the guarded nodes into If nodes.

import { fromValues } from "../../core/create.ts";
import { unimplemented } from "../../core/errors.ts";
import { Identity, NoOp } from "../../ops/basic.ts";
import { Assert } from "../../ops/indexing/debugging.ts";
import { LogicalAnd, LogicalNot, LogicalOr } from "../../ops/math/comparison.ts";
import { sourceOf } from "../control-flow/functions.ts";
import type { Operation, SymbolicTensor } from "../graph.ts";
import { isPlainConstant } from "../passes/fold.ts";
import { constantNode, createNode, identityNode, Substitutes } from "../passes/rewrite.ts";
import type { FunctionGraph } from "../tracer.ts";
import { type GuardedNode, nestInBranches } from "./branches.ts";
import { ControlTrigger, LoopCond, Merge, Switch } from "./flow-ops.ts";
import { allOf, type BranchGuard, contradicts, without } from "./guards.ts";

/** Each level of nesting takes some of JavaScript's stack. */
const MAX_DEPTH = 100;

/** One input of a Merge, or the result of merging several. `index` is left out when nothing reads it. */
interface Alternative {
  readonly guard: BranchGuard;
  readonly value: SymbolicTensor;
  readonly index?: SymbolicTensor;
}

class GuardAnalysis {
  readonly nodes: GuardedNode[] = [];
  readonly substitutes = new Substitutes();
  /** By the original nodes and tensors. */
  readonly #guards = new Map<Operation | SymbolicTensor, BranchGuard>();
  readonly #used: ReadonlySet<SymbolicTensor>;

  constructor({ body, outputs }: FunctionGraph) {
    this.#used = new Set([...body.flatMap(({ inputs }) => inputs), ...outputs]);
  }

  #guardOf(source: Operation | SymbolicTensor): BranchGuard {
    return this.#guards.get(source) ?? [];
  }

  #add(node: Operation, guard: BranchGuard, selector?: SymbolicTensor): SymbolicTensor {
    if (guard.length > MAX_DEPTH) throw unimplemented(`Node ${node.name} is inside more than ${MAX_DEPTH} branches.`);
    this.nodes.push({ node, guard: isPlainConstant(node) ? [] : guard, selector });
    return node.outputs[0];
  }

  visit(node: Operation): void {
    const guard = node.is(Merge) ? this.#visitMerge(node) : this.#visitOther(node);
    for (const source of [node, ...node.outputs]) if (!this.#guards.has(source)) this.#guards.set(source, guard);
  }

  #visitOther(node: Operation): BranchGuard {
    const sources = node.is(ControlTrigger) ? [] : [...node.inputs, ...node.controlInputs];
    const guard = allOf(sources.map((source) => this.#guardOf(source)));
    const [input, given] = this.substitutes.tensors(node.inputs);
    const controlInputs = this.substitutes.nodes(node.controlInputs);
    if (node.is(Switch)) {
      const predicate = sourceOf(given);
      const waitsFor = given === predicate ? controlInputs : [...controlInputs, given.operation];
      const data = waitsFor.length > 0 ? this.#add(identityNode(node.name, input, waitsFor), guard) : input;
      this.substitutes.set(node, [data, data], [data.operation, predicate.operation]);
      for (const output of node.outputs)
        this.#guards.set(output, allOf([guard, [{ predicate, value: output.index === 1 }]]));
    } else if (node.is(Identity, LoopCond) && controlInputs.length === 0) {
      // A control edge from a pivot only puts a node on a branch, which its guard now does.
      const isPivot = guard.some(({ predicate }) => predicate === input);
      this.substitutes.set(node, [input], isPivot ? [] : [input.operation]);
    } else {
      const op = node.is(ControlTrigger) ? NoOp.op : node.is(LoopCond) ? Identity.op : node.op;
      this.#add(this.substitutes.copy(node, node.is(LoopCond) ? { op, attrs: { T: "bool" } } : { op }), guard);
    }
    return guard;
  }

  /** A Merge runs if any data input is alive, whatever its control inputs are. */
  #visitMerge(node: Operation): BranchGuard {
    const { name, inputs, outputs } = node;
    const alternatives = this.substitutes.tensors(inputs).map((value, i) => ({
      guard: this.#guardOf(inputs[i]),
      value,
      index: this.#used.has(outputs[1]) ? this.#add(constantNode(name, fromValues(i, "int32")), []) : undefined,
    }));
    const { guard, value, index } = alternatives.reduce<Alternative>(
      (a, b) => this.#merge(name, a, b),
      alternatives[0],
    );
    const controlInputs = this.substitutes.nodes(node.controlInputs);
    const results = [value, index ?? value].map((result) =>
      controlInputs.length > 0 ? this.#add(identityNode(name, result, controlInputs), guard) : result,
    );
    this.substitutes.set(node, results, [results[0].operation]);
    return guard;
  }

  #merge(name: string, a: Alternative, b: Alternative): Alternative {
    const [onlyA, onlyB] = [without(a.guard, b.guard), without(b.guard, a.guard)];
    // One of them may be alive whenever the other is, as happens when a tensor inside a branch is fed.
    if (onlyA.length === 0 || contradicts(b.guard, b.guard)) return a;
    if (onlyB.length === 0 || contradicts(a.guard, a.guard)) return b;
    const shared = without(a.guard, onlyA);
    if (onlyA.length === 1 && onlyB.length === 1 && contradicts(onlyA, onlyB))
      return onlyA[0].value
        ? this.#select(name, onlyA[0].predicate, a, b, shared)
        : this.#select(name, onlyA[0].predicate, b, a, shared);

    // These are not the two sides of one branch, so whether each is alive has to be computed.
    const [hasA, hasB] = [this.#test(name, onlyA, shared), this.#test(name, onlyB, shared)];
    const hasEither = this.#add(createNode({ name, op: LogicalOr.op, inputs: [hasA, hasB] }), shared);
    return this.#select(name, hasA, a, b, [...shared, { predicate: hasEither, value: true }]);
  }

  #select(name: string, selector: SymbolicTensor, a: Alternative, b: Alternative, guard: BranchGuard): Alternative {
    const select = (...inputs: SymbolicTensor[]): SymbolicTensor =>
      this.#add(createNode({ name, op: Merge.op, inputs, attrs: { T: inputs[0].dtype, N: 2 } }), guard, selector);
    return { guard, value: select(a.value, b.value), index: a.index && b.index && select(a.index, b.index) };
  }

  /** Computes whether the conditions hold. A predicate that did not run reads as false, after one that is unmet. */
  #test(name: string, conditions: BranchGuard, guard: BranchGuard): SymbolicTensor {
    return conditions
      .map(({ predicate, value }) =>
        value ? predicate : this.#add(createNode({ name, op: LogicalNot.op, inputs: [predicate] }), guard),
      )
      .reduce((x, y) => this.#add(createNode({ name, op: LogicalAnd.op, inputs: [x, y] }), guard));
  }

  /** Adds a check that a result is alive, if it may not be. */
  checkAlive(result: SymbolicTensor): Operation[] {
    const [guard, { name }] = [this.#guardOf(result), result.operation];
    if (guard.length === 0) return [];
    const message = fromValues(`${result.name} has no value, since it lies on a branch that was not taken.`);
    const inputs = [this.#test(name, guard, []), this.#add(constantNode(name, message), [])];
    const check = createNode({ name, op: Assert.op, inputs, attrs: { T: ["string"], summarize: 1 } });
    this.#add(check, []);
    return [check];
  }
}

/** The function must have no TF1 loops left. */
export function lowerSwitches(fn: FunctionGraph): FunctionGraph {
  if (!fn.body.some((node) => node.is(Switch, Merge, LoopCond, ControlTrigger))) return fn;
  const analysis = new GuardAnalysis(fn);
  for (const node of fn.body) analysis.visit(node);
  const checks = fn.outputs.flatMap((output) => analysis.checkAlive(output));
  const flat = analysis.substitutes.applyTo(fn, []);
  const { outputs, controlOutputs } = flat;
  return { ...flat, ...nestInBranches(analysis.nodes, outputs, [...controlOutputs, ...checks]) };
}
