// Runs a function of one row on many rows at once, as TensorFlow's `pfor` does. Each op is replaced by ops on stacks of
// rows where a rule says how, and by a loop over the rows otherwise.

import { dispatch } from "../../core/dispatch.ts";
import { isHandle } from "../../core/dtypes.ts";
import { unimplemented } from "../../core/errors.ts";
import { isFullyKnown } from "../../core/shape.ts";
import { flattenByName, groupByName } from "../../core/signature.ts";
import type { Tensor } from "../../core/tensor.ts";
import { onTaskOf } from "../../graph/devices.ts";
import { writtenParameters } from "../../graph/executor/writes.ts";
import type { Operation, SymbolicTensor } from "../../graph/graph.ts";
import { replay } from "../../graph/replay.ts";
import type { FunctionGraph } from "../../graph/tracer.ts";
import type { DefinedOp } from "../../ops/define.ts";
import { Range } from "../../ops/math/sequences.ts";
import { scopedCaptures } from "../../ops/random/seed-states.ts";
import { variableBehind } from "../../ops/state/variable.ts";
import { mapFn } from "../control-flow/sequences.ts";
import { ARRAY_RULES } from "./array-rules.ts";
import { PRODUCT_RULES } from "./product-rules.ts";
import {
  aligned,
  type OperandInfo,
  type RowOperand,
  type RowOperands,
  type Rule,
  type RuleContext,
  repeated,
} from "./rule.ts";

const RULES = new Map(
  [...ARRAY_RULES, ...PRODUCT_RULES].flatMap(([ops, rule]) => ops.map(({ op }) => [op, rule] as const)),
);

/** Operands of one rank may have to match, and so are all stacked. Those of several ranks broadcast. */
const elementwise = ({ inputs }: DefinedOp): Rule => ({
  takes: inputs.map(({ name }) => name),
  // Such a comparison gives one scalar for shapes that do not fit.
  accepts: (_, attrs) => attrs.incompatible_shape_error !== false,
  convert: (_, { call, operands }, rank) =>
    operands.every((operand) => operand.rank === rank)
      ? call()
      : call(Object.fromEntries(inputs.map(({ name }, i) => [name, aligned(operands[i], rank)]))),
});

function ruleOf(op: DefinedOp): Rule | undefined {
  const { isElementwise, isIdentity, batchInputs } = op.definition;
  if (isElementwise) return elementwise(op);
  const takes = isIdentity ? op.inputs.map(({ name }) => name) : batchInputs;
  return RULES.get(op) ?? (takes && { takes });
}

/** How a node runs: once for all rows, by a rule, or in a loop. */
type Method = "once" | Rule | "loop";

function methodOf(node: Operation, stacked: ReadonlySet<Tensor>): Method {
  const { op, attrs, inputs, outputs } = node;
  const hasOwnEffect = op.effect === "write" || (op.effect === "own" && outputs[0]?.dtype !== "resource");
  if (!hasOwnEffect && !inputs.some((input) => stacked.has(input))) return "once";
  const rule = ruleOf(op);
  if (!rule || [...inputs, ...outputs].some(({ partialShape }) => !partialShape)) return "loop";
  const isTaken = op.flagsFor(op.inputs, attrs, rule.takes);
  if (inputs.some((input, i) => stacked.has(input) && !isTaken[i])) return "loop";
  const infos = inputs.map((input): OperandInfo => ({ isStacked: stacked.has(input), rank: input.rank }));
  return rule.accepts?.(groupByName(op.inputs, attrs, infos) as RowOperands<OperandInfo>, attrs) === false
    ? "loop"
    : rule;
}

function applyRule({ op, attrs, outputs }: Operation, rule: Rule, operands: RowOperand[], count: Tensor): Tensor[] {
  const stack = ({ tensor, isStacked }: RowOperand): Tensor => (isStacked ? tensor : repeated(tensor, count));
  const named = groupByName(op.inputs, attrs, operands) as RowOperands<RowOperand | RowOperand[]>;
  const call: RuleContext["call"] = (replaced = {}, changes = {}) => {
    const inputs = op.inputs.map(({ name }) => {
      const take = rule.takes.includes(name) ? stack : ({ tensor }: RowOperand) => tensor;
      const given = named[name];
      return [name, replaced[name] ?? (Array.isArray(given) ? given.map(take) : take(given))];
    });
    return dispatch(op, flattenByName(op.inputs, Object.fromEntries(inputs)), { ...attrs, ...changes });
  };
  return rule.convert?.(named as RowOperands, { count, attrs, operands, stack, call }, outputs[0].rank) ?? call();
}

type Argument = Omit<RowOperand, "rank">;

/** Calls `run` for each row, and stacks the results. */
function loop(operands: readonly Argument[], count: Tensor, run: (inputs: Tensor[]) => Tensor[]): Tensor[] {
  const stacks = operands.flatMap(({ tensor, isStacked }) => (isStacked ? [tensor] : []));
  const each = ([, ...rows]: readonly Tensor[]): Tensor[] =>
    run(operands.map(({ tensor, isStacked }) => (isStacked ? (rows.shift() as Tensor) : tensor)));
  return mapFn(each, [Range({ start: 0, limit: count, delta: 1 }), ...stacks] as Tensor[]) as Tensor[];
}

/** A list cannot be stacked, and nor can results whose shapes may differ from row to row. */
const isStackable = ({ dtype, partialShape }: SymbolicTensor): boolean =>
  !isHandle(dtype) && isFullyKnown(partialShape);

/**
 * The function's results for each of `count` rows, stacked. Unless `mayLoop`, an op that has no rule is an error.
 * `args` has an operand for each parameter.
 */
export function vectorize(fn: FunctionGraph, args: readonly Argument[], count: Tensor, mayLoop = true): Tensor[] {
  for (const handle of fn.captured) variableBehind(handle)?.accessHandle();
  const given = [...args, ...scopedCaptures(fn.captured).map((tensor) => ({ tensor, isStacked: false }))];
  const stacked = new Set<Tensor>(fn.inputs.filter((_, i) => given[i].isStacked));
  const methods = fn.body.map((node) => {
    const method = methodOf(node, stacked);
    if (method === "loop" && !mayLoop) throw unimplemented(`vectorizedMap has no rule for this use of ${node.type}.`);
    if (method === "loop" || (method !== "once" && !method.isShared))
      for (const output of node.outputs) stacked.add(output);
    return method;
  });
  // A row must see what the rows before it assigned, as a layer's seed does.
  const assigns = writtenParameters(fn).length > 0;
  if (assigns || fn.body.some(({ outputs }, i) => methods[i] === "loop" && !outputs.every(isStackable)))
    return loop(given, count, (inputs) => replay(fn, inputs));

  const values = new Map<Tensor, Tensor>(fn.inputs.map((input, i) => [input, given[i].tensor]));
  const operandOf = (symbol: Tensor): RowOperand => ({
    tensor: values.get(symbol) as Tensor,
    isStacked: stacked.has(symbol),
    rank: symbol.partialShape?.length ?? 0,
  });
  for (const [i, node] of fn.body.entries()) {
    const [method, operands] = [methods[i], node.inputs.map(operandOf)];
    const run = (inputs: Tensor[]): Tensor[] =>
      node.constant ? [node.constant] : dispatch(node.op, inputs, node.attrs);
    const results = onTaskOf(node.device, () => {
      if (method === "once") return run(operands.map(({ tensor }) => tensor));
      return method === "loop" ? loop(operands, count, run) : applyRule(node, method, operands, count);
    });
    for (const [k, output] of node.outputs.entries()) values.set(output, results[k]);
  }
  return fn.outputs.map(operandOf).map(({ tensor, isStacked }) => (isStacked ? tensor : repeated(tensor, count)));
}
