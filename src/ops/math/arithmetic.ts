import { mapTensors } from "../../compiler/builders.ts";
import { select, type Value } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import {
  complexTypes,
  floatTypes,
  indexTypes,
  inexactTypes,
  isComplex,
  numericOrQuantizedTypes,
  numericTypes,
  signedTypes,
} from "../../core/dtypes.ts";
import { fromStrings, stringsOf } from "../../core/elements.ts";
import { mergeShapes, type PartialDims } from "../../core/shape.ts";
import { minus, plus, times } from "../../core/size.ts";
import type { Tensor } from "../../core/tensor.ts";
import { symbolicArithmetic } from "../array/inference.ts";
import { conj, div, mul, neg, sub, unbroadcast, zerosLike } from "../compose.ts";
import { defineOp } from "../define.ts";
import { addVariants } from "../lists/variant.ts";
import { binary, unary } from "./elementwise.ts";
import { conjugate, sign } from "./formulas.ts";
import { quotient } from "./quotients.ts";

type Operands = Readonly<Record<"x" | "y", Tensor>>;

const additionGradient = {
  saves: [],
  x: (upstream: Tensor, { x }: Operands): Tensor => unbroadcast(upstream, x),
  y: (upstream: Tensor, { y }: Operands): Tensor => unbroadcast(upstream, y),
} as const;

export const AddV2 = defineOp("AddV2", {
  ...binary(numericTypes),
  partialValue: symbolicArithmetic(plus),
  lower: ({ x, y }) => x.add(y),
  gradient: additionGradient,
});

function joinStrings(x: Value, y: Value): Value {
  return mapTensors([x, y], "string", ([heads, tails]) => {
    const joined = stringsOf(heads).map((head, i) => {
      const tail = stringsOf(tails)[i];
      const bytes = new Uint8Array(head.length + tail.length);
      bytes.set(head);
      bytes.set(tail, head.length);
      return bytes;
    });
    return fromStrings(heads.dims, joined);
  });
}

export const Add = defineOp("Add", {
  ...binary([...inexactTypes, ...signedTypes, "uint8", "string"]),
  partialValue: symbolicArithmetic(plus),
  lower: ({ x, y }, { T }) => (T === "string" ? joinStrings(x, y) : x.add(y)),
  gradient: additionGradient,
});

export const AddN = defineOp("AddN", {
  isElementwise: true,
  inputs: { inputs: "N * T" },
  outputs: { sum: "T" },
  attrs: { N: attr.int(undefined, { minimum: 1 }), T: attr.type([...numericOrQuantizedTypes, "variant"]) },
  symbolic: true,
  // The kernel is for lists, whose items it adds with this op.
  carries: [],
  copiesItems: true,
  shape: ({ inputs }) =>
    inputs.reduce<PartialDims>((sofar, { shape }) => mergeShapes(sofar, shape, "all inputs"), null),
  lower: ({ inputs }) => inputs.reduce((total, term) => total.add(term)),
  kernel: ({ inputs }) => inputs.reduce(addVariants),
  gradient: { saves: [], inputs: (upstream, { inputs }) => inputs.map(() => upstream) },
});

export const Sub = defineOp("Sub", {
  ...binary(numericTypes),
  partialValue: symbolicArithmetic(minus),
  lower: ({ x, y }) => x.sub(y),
  gradient: {
    saves: [],
    x: (upstream, { x }) => unbroadcast(upstream, x),
    y: (upstream, { y }) => unbroadcast(neg(upstream), y),
  },
});

export const Mul = defineOp("Mul", {
  ...binary(numericTypes),
  partialValue: symbolicArithmetic(times),
  lower: ({ x, y }) => x.mul(y),
  gradient: {
    saves: ["x", "y"],
    bilinear: true,
    x: (upstream, { x, y }) => unbroadcast(mul(upstream, conj(y)), x),
    y: (upstream, { x, y }) => unbroadcast(mul(conj(x), upstream), y),
  },
});

export const MulNoNan = defineOp("MulNoNan", {
  ...binary(inexactTypes),
  lower: ({ x, y }) => select(y.eq(0), 0, x.mul(y)),
  // TensorFlow takes no conjugates here.
  gradient: {
    saves: ["x", "y"],
    x: (upstream, { x, y }) => unbroadcast(MulNoNan({ x: upstream, y }), x),
    y: (upstream, { x, y }) => unbroadcast(MulNoNan({ x, y: upstream }), y),
  },
});

const division = {
  ...binary(numericTypes),
  lower: ({ x, y }: Readonly<Record<"x" | "y", Value>>): Value => quotient(x, y),
  gradient: {
    saves: ["x", "y"],
    x: (upstream: Tensor, { x, y }: Operands): Tensor => unbroadcast(div(upstream, conj(y)), x),
    y: (upstream: Tensor, { x, y }: Operands): Tensor => unbroadcast(mul(upstream, conj(div(div(neg(x), y), y))), y),
  },
} as const;

export const RealDiv = defineOp("RealDiv", division);
export const Div = defineOp("Div", division);

export const Neg = defineOp("Neg", {
  ...unary([...inexactTypes, ...signedTypes]),
  partialValue: symbolicArithmetic((x) => minus(0, x)),
  lower: ({ x }) => x.neg(),
  gradient: { saves: [], x: (upstream) => neg(upstream) },
});

export const Conj = defineOp("Conj", {
  inputs: { input: "T" },
  outputs: { output: "T" },
  attrs: { T: attr.type([...complexTypes, "variant"], "complex64") },
  shape: ({ input }) => input.shape,
  lower: ({ input }) => conjugate(input),
  gradient: { saves: [], input: (upstream) => conj(upstream) },
});

export const Abs = defineOp("Abs", {
  ...unary([...floatTypes, ...signedTypes]),
  lower: ({ x }) => x.abs(),
  gradient: { saves: ["x"], x: (upstream, { x }) => mul(upstream, Sign({ x })) },
});

export const Sign = defineOp("Sign", {
  ...unary([...inexactTypes, ...signedTypes]),
  lower: ({ x }, { T }) => (isComplex(T) ? x.apply("sign") : sign(x)),
  gradient: { saves: [], x: (_, { x }) => zerosLike(x) },
});

export const Square = defineOp("Square", {
  ...unary(numericTypes),
  lower: ({ x }) => x.square(),
  gradient: { saves: ["x"], x: (upstream, { x }) => mul(upstream, mul(conj(x), 2)) },
});

export const SquaredDifference = defineOp("SquaredDifference", {
  ...binary([...inexactTypes, ...indexTypes]),
  lower({ x, y }) {
    const difference = x.sub(y);
    return conjugate(difference).mul(difference);
  },
  gradient: {
    saves: ["x", "y"],
    x: (upstream, { x, y }) => unbroadcast(mul(mul(upstream, 2), sub(x, y)), x),
    y: (upstream, { x, y }) => unbroadcast(mul(mul(upstream, -2), sub(x, y)), y),
  },
});
