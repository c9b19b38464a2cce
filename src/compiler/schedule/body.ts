// A fused elementwise computation over some index space, as fusion hands it to the templates.

import type { DType } from "../../core/dtypes.ts";
import type { HostTensor } from "../../core/tensor.ts";
import { bitsOfFloat } from "../ir/builder.ts";
import type { Formula, Term } from "../templates/formula.ts";
import { uniformConstant, type Value } from "../value.ts";
import { type View, viewsEqual } from "../view.ts";

/** A stored value or an iota, read or written through a view over the index space. */
export interface Access {
  readonly value: Value;
  readonly view: View;
}

export interface Body {
  readonly formula: Formula;
  /** In a body that stores, the last one is written. */
  readonly operands: readonly Access[];
  readonly parameters: Readonly<Record<string, number>>;
}

/** A value as one kernel sees it. With `args` it is computed on the spot, and without them it is read. */
export interface Expression {
  value: Value;
  view: View;
  args?: readonly Expression[];
}

export function laneBits(element: number, dtype: DType): number {
  if (dtype === "float32") return bitsOfFloat(element);
  return dtype === "bool" ? -element : element;
}

const firstElement = (tensor: HostTensor): number => tensor.storage[0] as number;

/** `prefix` keeps the parameters of a kernel's two bodies apart. */
export function toBody(root: Expression, prefix: string, target?: Access): Body {
  const formula: Term[] = [];
  const operands: Access[] = [];
  const parameters: Record<string, number> = {};
  const termsByText = new Map<string, number>();
  const termsByIdentity = new Map<object, number>();

  const add = (term: Term): number => {
    const text = "from" in term ? `${term.op} ${term.args} ${term.from} ${term.dtype}` : Object.values(term).join();
    if (!termsByText.has(text)) termsByText.set(text, formula.push(term) - 1);
    return termsByText.get(text) as number;
  };
  const once = (identity: object, create: () => Term): number => {
    if (!termsByIdentity.has(identity)) termsByIdentity.set(identity, add(create()));
    return termsByIdentity.get(identity) as number;
  };
  const visit = ({ value, view, args }: Expression): number => {
    const { primitive, dtype } = value;
    if (args && primitive.kind === "map") {
      const { op } = primitive;
      const isShift = op === "shl" || op === "shr";
      const visitArg = (arg: Expression, i: number): number =>
        isShift && i === 1
          ? add({ op: "count", count: firstElement(uniformConstant(value.sources[1]) as HostTensor) & 31 })
          : visit(arg);
      return once(args, () => ({ op, args: args.map(visitArg), from: value.sources[0].dtype, dtype }));
    }
    const constant = uniformConstant(value);
    if (constant) {
      return once(value, () => {
        const name = `${prefix}${formula.length}`;
        parameters[name] = laneBits(firstElement(constant), dtype);
        return { op: "parameter", name, isNaN: Number.isNaN(firstElement(constant)) };
      });
    }
    const known = operands.findIndex((operand) => operand.value === value && viewsEqual(operand.view, view));
    return add({ op: "operand", index: known >= 0 ? known : operands.push({ value, view }) - 1 });
  };

  visit(root);
  return { formula, operands: target ? [...operands, target] : operands, parameters };
}
