// Moves guarded nodes into If nodes. Each run of nodes that depends on one predicate becomes one If. A tensor that is
// used after its branch has ended, as gradients do, becomes a result of the If, and the other branch gives a stand-in.

import { EnsureShape } from "../../ops/array/identities.ts";
import { FakeParam, If, StatelessIf } from "../control-flow/branches.ts";
import { type Operation, SymbolicTensor } from "../graph.ts";
import { isPlainConstant } from "../passes/fold.ts";
import { createNode, parameterFor, Substitutes } from "../passes/rewrite.ts";
import type { FunctionGraph } from "../tracer.ts";
import { type BranchGuard, contradicts, includes, without } from "./guards.ts";

export interface GuardedNode {
  readonly node: Operation;
  readonly guard: BranchGuard;
  /** Set for a Merge, which gives its first input when this is true and its second otherwise. */
  readonly selector?: SymbolicTensor;
}

/** A tensor that is read, or a node that is waited for. */
type Dependency = SymbolicTensor | Operation;

/** Nodes that may refer to tensors and nodes outside of them. */
type Fragment = Pick<FunctionGraph, "body" | "outputs" | "controlOutputs">;

/** The members of one If. Without a predicate, it is a single node that always runs. */
interface BranchGroup {
  readonly predicate?: SymbolicTensor;
  readonly members: GuardedNode[];
  /** What is needed from the members once the group has run. */
  readonly exports: Set<Dependency>;
}

const producerOf = (source: Dependency): Operation => (source instanceof SymbolicTensor ? source.operation : source);

function dependenciesOf({ node, guard, selector }: GuardedNode): Dependency[] {
  const predicates = guard.map(({ predicate }) => predicate);
  return [...node.inputs, ...node.controlInputs, ...predicates, ...(selector ? [selector] : [])];
}

/** The outermost predicate that decides something about the node and is not yet known. */
function nextPredicate({ guard, selector }: GuardedNode, known: BranchGuard): SymbolicTensor | undefined {
  const isKnown = known.some(({ predicate }) => predicate === selector);
  return without(guard, known)[0]?.predicate ?? (isKnown ? undefined : selector);
}

/**
 * Splits the nodes into groups, in the order in which those run. An unguarded node in the middle of a branch moves
 * ahead of the If, unless it depends on a member or would change the order of effects.
 */
function toGroups(nodes: readonly GuardedNode[], results: readonly Dependency[], known: BranchGuard): BranchGroup[] {
  const groups: BranchGroup[] = [];
  const groupOf = new Map<Operation, BranchGroup>();
  const addExports = (sources: readonly Dependency[], user?: BranchGroup): void => {
    for (const source of sources) {
      const group = groupOf.get(producerOf(source));
      if (group !== user) group?.exports.add(source);
    }
  };
  let open: BranchGroup | undefined;
  let openEffects = new Set<string | undefined>();
  for (const member of nodes) {
    const predicate = nextPredicate(member, known);
    const dependencies = dependenciesOf(member);
    const { effect } = member.node.op;
    const conflicts = effect && (openEffects.has("write") || (effect === "write" && openEffects.has("read")));
    const mustFollow = conflicts || dependencies.some((source) => groupOf.get(producerOf(source)) === open);
    if (open && (predicate ? predicate !== open.predicate : mustFollow)) {
      groups.push(open);
      [open, openEffects] = [undefined, new Set()];
    }
    const group = (predicate && open) || { predicate, members: [], exports: new Set<Dependency>() };
    if (predicate) {
      open = group;
      openEffects.add(effect);
    } else groups.push(group);
    group.members.push(member);
    groupOf.set(member.node, group);
    addExports(dependencies, group);
  }
  addExports(results);
  return open ? [...groups, open] : groups;
}

/** A node that passes on a predicate, or fails if it is not a scalar. If and While would accept any shape. */
export const scalarCheck = (name: string, predicate: SymbolicTensor): Operation =>
  createNode({ name: `${name}/pred`, op: EnsureShape.op, inputs: [predicate], attrs: { T: "bool", shape: [] } });

/** What the fragments need from outside. */
function freeDependencies(fragments: readonly Fragment[]): Dependency[] {
  const own = new Set(fragments.flatMap(({ body }) => body));
  const used = fragments.flatMap(({ body, outputs, controlOutputs }) => [
    ...body.flatMap(({ inputs, controlInputs }) => [...inputs, ...controlInputs]),
    ...outputs,
    ...controlOutputs,
  ]);
  return [...new Set(used)].filter((source) => !own.has(producerOf(source)));
}

/** Constants are copied into a branch, where they can be folded. Other tensors are passed to it. */
function toFunction(name: string, fragment: Fragment, inputs: readonly SymbolicTensor[]): FunctionGraph {
  const substitutes = new Substitutes();
  const producers = new Set(freeDependencies([fragment]).map(producerOf));
  for (const producer of producers) substitutes.set(producer, producer.outputs, []);
  substitutes.bind(
    inputs,
    inputs.map((input) => parameterFor(input.operation.name, input.info())),
  );
  const body = [...[...producers].filter(isPlainConstant), ...fragment.body].map((node) => substitutes.copy(node));
  return substitutes.applyTo({ ...fragment, name, inputs, captured: [] }, body);
}

/** Gives the If for a group, after the check of its predicate, and makes its results the substitutes for the exports. */
function toIf(
  { members, exports }: BranchGroup,
  predicate: SymbolicTensor,
  known: BranchGuard,
  substitutes: Substitutes,
): Operation[] {
  const { name } = members[members.length - 1].node;
  const results = [...exports].filter((source) => source instanceof SymbolicTensor);
  const awaited = [...exports].filter((source): source is Operation => !(source instanceof SymbolicTensor));
  const sides = [true, false].map((value) =>
    nestInBranches(members, results, awaited, [...known, { predicate, value }]),
  );
  const free = freeDependencies(sides).filter((source) => !isPlainConstant(producerOf(source)));
  const inputs = free.filter((source) => source instanceof SymbolicTensor);
  const [then_branch, else_branch] = sides.map((side) => toFunction(name, side, inputs));

  const [cond, ...args] = substitutes.tensors([predicate, ...inputs]);
  const checks = cond.partialShape?.length === 0 ? [] : [scalarCheck(name, cond)];
  const [Tin, Tout] = [inputs, results].map((tensors) => tensors.map(({ dtype }) => dtype));
  const node = createNode({
    name,
    op: (members.some((member) => member.node.op.effect) ? If : StatelessIf).op,
    inputs: [checks[0]?.outputs[0] ?? cond, ...args],
    attrs: { Tcond: "bool", Tin, Tout, then_branch, else_branch, output_shapes: [] },
    controlInputs: substitutes.nodes(free.filter((source): source is Operation => !(source instanceof SymbolicTensor))),
  });
  substitutes.bind(results, node.outputs);
  for (const member of members) substitutes.setDone(member.node, [node]);
  return [...checks, node];
}

/** Gives the nodes that run when the `known` conditions hold, with an If wherever another condition decides. */
export function nestInBranches(
  nodes: readonly GuardedNode[],
  outputs: readonly SymbolicTensor[],
  controlOutputs: readonly Operation[],
  known: BranchGuard = [],
): Fragment {
  const substitutes = new Substitutes();
  const body: Operation[] = [];
  const live = nodes.filter(({ guard }) => !contradicts(guard, known));
  const chosenInput = ({ node, selector }: GuardedNode): SymbolicTensor | undefined =>
    node.inputs.find((_, i) => selector && includes(known, selector, i === 0));
  const used = new Set([...live.flatMap((member) => chosenInput(member) ?? dependenciesOf(member)), ...outputs]);

  for (const { node } of nodes.filter(({ guard }) => contradicts(guard, known))) {
    substitutes.setDone(node, []);
    for (const output of node.outputs.filter((tensor) => used.has(tensor))) {
      const attrs = { dtype: output.dtype, shape: output.partialShape };
      const standIn = createNode({ name: node.name, op: FakeParam.op, attrs });
      substitutes.bind([output], standIn.outputs);
      body.push(standIn);
    }
  }
  for (const group of toGroups(live, [...outputs, ...controlOutputs], known)) {
    const [member] = group.members;
    const chosen = chosenInput(member);
    if (group.predicate) body.push(...toIf(group, group.predicate, known, substitutes));
    else if (chosen) substitutes.set(member.node, substitutes.tensors([chosen]), substitutes.nodes([chosen.operation]));
    else body.push(substitutes.copy(member.node));
  }
  return { body, outputs: substitutes.tensors(outputs), controlOutputs: substitutes.nodes(controlOutputs) };
}
