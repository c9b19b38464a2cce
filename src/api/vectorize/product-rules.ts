// Rules for products, and for the layers that already take a batch.

import { indicesUpTo } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { add, mul, reshape, shapeOf, sum } from "../../ops/compose.ts";
import { Einsum } from "../../ops/linalg/einsum.ts";
import { BatchMatMul, BatchMatMulV2, BatchMatMulV3, MatMul } from "../../ops/math/products.ts";
import { AvgPool, AvgPool3D, AvgPool3DGrad, AvgPoolGrad } from "../../ops/nn/average-pooling.ts";
import { BiasAdd, BiasAddGrad } from "../../ops/nn/bias.ts";
import * as convolution from "../../ops/nn/convolution.ts";
import { MaxPool, MaxPool3D, MaxPool3DGrad, MaxPoolGrad, MaxPoolGradV2, MaxPoolV2 } from "../../ops/nn/max-pooling.ts";
import { SoftmaxCrossEntropyWithLogits, SparseSoftmaxCrossEntropyWithLogits } from "../../ops/nn/softmax.ts";
import { aligned, join, part, type Rule, type RuleTable, rowShapeOf, withCount } from "./rule.ts";

/** An op whose inputs `takes` start with a batch axis, into which the rows are merged. `sizes` is the shape of its result. */
const overBatches = (takes: readonly string[], sizes?: string): Rule => ({
  takes,
  convert(operands, { call, stack, count }) {
    const batch = part(rowShapeOf(stack(operands[takes[0]])), 0, 1);
    const merged = (shape: Tensor): Tensor => join(mul(batch, count), part(shape, 1));
    const inputs = takes.map((name) => [name, stack(operands[name])] as const);
    const results = call({
      ...Object.fromEntries(inputs.map(([name, input]) => [name, reshape(input, merged(rowShapeOf(input)))])),
      ...(sizes && { [sizes]: merged(operands[sizes].tensor) }),
    });
    return results.map((result) => reshape(result, withCount(count, join(batch, part(shapeOf(result), 1)))));
  },
});

const EINSUM_LETTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
const unusedLetter = (equation: unknown): string | undefined =>
  [...EINSUM_LETTERS].find((letter) => !(equation as string).includes(letter));

const isChannelsLast = (_: unknown, { data_format }: Readonly<Record<string, unknown>>): boolean =>
  data_format === "NHWC";

export const PRODUCT_RULES: RuleTable = [
  [
    [MatMul],
    {
      takes: ["a", "b"],
      // An einsum multiplies by a matrix that all rows share in one product, and takes no conjugates.
      convert({ a, b }, { attrs }) {
        const [left, right] = [attrs.transpose_a ? "ki" : "ik", attrs.transpose_b ? "jk" : "kj"];
        const equation = `${a.isStacked ? "n" : ""}${left},${b.isStacked ? "n" : ""}${right}->nij`;
        return [Einsum({ inputs: [a.tensor, b.tensor] }, { equation })];
      },
    },
  ],
  [[BatchMatMul], { takes: ["x", "y"] }],
  [
    [BatchMatMulV2, BatchMatMulV3],
    { takes: ["x", "y"], convert: ({ x, y }, { call }, rank) => call({ x: aligned(x, rank), y: aligned(y, rank) }) },
  ],
  [
    [Einsum],
    {
      takes: ["inputs"],
      accepts: (_, { equation }) => unusedLetter(equation) !== undefined,
      convert(_, { call, attrs, operands }) {
        const letter = unusedLetter(attrs.equation) as string;
        const [inputs, output] = (attrs.equation as string).split("->");
        const terms = inputs.split(",").map((term, i) => (operands[i].isStacked ? letter + term : term));
        return call({ inputs: operands.map(({ tensor }) => tensor) }, { equation: `${terms}->${letter}${output}` });
      },
    },
  ],
  [
    [BiasAdd],
    {
      takes: ["value", "bias"],
      accepts: isChannelsLast,
      convert: ({ value, bias }) => [add(value.tensor, aligned(bias, value.rank))],
    },
  ],
  [
    [BiasAddGrad],
    {
      takes: ["out_backprop"],
      accepts: isChannelsLast,
      convert: ({ out_backprop: { tensor, rank } }) => [sum(tensor, indicesUpTo(rank).slice(1))],
    },
  ],
  [
    [convolution.Conv2D, convolution.Conv3D, convolution.DepthwiseConv2dNative, MaxPool, MaxPoolV2, MaxPool3D],
    overBatches(["input"]),
  ],
  [
    [
      convolution.Conv2DBackpropInput,
      convolution.Conv3DBackpropInputV2,
      convolution.DepthwiseConv2dNativeBackpropInput,
    ],
    overBatches(["out_backprop"], "input_sizes"),
  ],
  [[AvgPool], overBatches(["value"])],
  [[AvgPool3D], overBatches(["input"])],
  [[AvgPoolGrad, AvgPool3DGrad], overBatches(["grad"], "orig_input_shape")],
  [[MaxPoolGrad, MaxPoolGradV2, MaxPool3DGrad], overBatches(["orig_input", "orig_output", "grad"])],
  [[SoftmaxCrossEntropyWithLogits, SparseSoftmaxCrossEntropyWithLogits], overBatches(["features", "labels"])],
];
