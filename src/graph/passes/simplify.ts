// Removes ops that return one of their operands. Each rule is exact, even for NaN, infinities and signed zeros. So `x +
// 0` stays for floats (-0 + 0 is 0), as do `x * 0` and `x - x`.

import { isFloat, isInteger } from "../../core/dtypes.ts";
import type { DefinedOp } from "../../ops/define.ts";
import { Add, AddV2, Conj, Mul, Neg, RealDiv, Sub } from "../../ops/math/arithmetic.ts";
import { Cast } from "../../ops/math/cast.ts";
import { LogicalNot } from "../../ops/math/comparison.ts";
import type { Operation, SymbolicTensor } from "../graph.ts";
import type { FunctionGraph } from "../tracer.ts";
import { isPlainConstant } from "./fold.ts";
import { rewrite } from "./rewrite.ts";

/** Returns a tensor that is equal to the node's output, if there is one. */
type Simplification = (inputs: readonly SymbolicTensor[], node: Operation) => SymbolicTensor | undefined;

/** Only a scalar cannot broadcast the other operand. An integer zero matches both 0 and -0. */
function isScalar({ operation, dtype }: SymbolicTensor, wanted: number): boolean {
  const { value } = operation.outputs[0].info();
  if (!isPlainConstant(operation) || value?.rank !== 0) return false;
  if (isInteger(dtype)) return Number(value.item()) === wanted;
  return isFloat(dtype) && Object.is(value.item(), wanted);
}

const neutralOnRight =
  (neutral: number): Simplification =>
  ([x, y]) =>
    isScalar(y, neutral) ? x : undefined;

const neutralOnEitherSide =
  (neutral: number): Simplification =>
  ([x, y], node) =>
    neutralOnRight(neutral)([x, y], node) ?? neutralOnRight(neutral)([y, x], node);

const undoesItself: Simplification = ([{ operation: inner }], { op }) =>
  inner.op === op && inner.controlInputs.length === 0 ? inner.inputs[0] : undefined;

const RULES = new Map<DefinedOp, Simplification>([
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
