// Removes ops that give back one of their operands. Each rule is exact, for NaN, infinities and signed zeros too, so
// `x + 0` stays for floats (-0 + 0 is 0), as do `x * 0` and `x - x`.

import { isFloat, isInteger } from "../../core/dtypes.ts";
import type { DefinedOp } from "../../ops/define.ts";
import { Add, AddV2, Conj, Mul, Neg, RealDiv, Sub } from "../../ops/math/arithmetic.ts";
import { Cast } from "../../ops/math/cast.ts";
import { LogicalNot } from "../../ops/math/comparison.ts";
import type { Operation, SymbolicTensor } from "../graph.ts";
import type { FunctionGraph } from "../tracer.ts";
import { isPlainConstant } from "./fold.ts";
import { rewrite } from "./rewrite.ts";

/** Gives the tensor that the node's output equals, if it finds one. */
type Rule = (inputs: readonly SymbolicTensor[], node: Operation) => SymbolicTensor | undefined;

/** Only a scalar is sure not to broadcast the other operand. Integers have one zero, which counts as both. */
function isScalar({ operation, dtype }: SymbolicTensor, wanted: number): boolean {
  const { value } = operation.outputs[0].info();
  if (!isPlainConstant(operation) || value?.rank !== 0) return false;
  if (isInteger(dtype)) return Number(value.item()) === wanted;
  return isFloat(dtype) && Object.is(value.item(), wanted);
}

const neutralOnRight =
  (neutral: number): Rule =>
  ([x, y]) =>
    isScalar(y, neutral) ? x : undefined;

const neutralOnEitherSide =
  (neutral: number): Rule =>
  ([x, y], node) =>
    neutralOnRight(neutral)([x, y], node) ?? neutralOnRight(neutral)([y, x], node);

const undoesItself: Rule = ([{ operation: inner }], { op }) =>
  inner.op === op && inner.controlInputs.length === 0 ? inner.inputs[0] : undefined;

const RULES = new Map<DefinedOp, Rule>([
  [Cast.op, ([x], { outputs }) => (x.dtype === outputs[0].dtype ? x : undefined)],
  [Add.op, neutralOnEitherSide(-0)],
  [AddV2.op, neutralOnEitherSide(-0)],
  [Sub.op, neutralOnRight(0)],
  [Mul.op, neutralOnEitherSide(1)],
  [RealDiv.op, neutralOnRight(1)],
  [Neg.op, undoesItself],
  [LogicalNot.op, undoesItself],
  [Conj.op, undoesItself],
]);

export const simplify = (fn: FunctionGraph): FunctionGraph =>
  rewrite(fn, (node) => {
    if (node.controlInputs.length > 0) return undefined;
    if (node.op.definition.isIdentity) return { outputs: node.inputs };
    const same = RULES.get(node.op)?.(node.inputs, node);
    return same && { outputs: [same] };
  });
