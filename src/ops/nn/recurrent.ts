// The fused recurrent cells of TensorFlow 1, which old graphs hold.

import { attr } from "../../core/attrs.ts";
import { EAGER, inContext } from "../../core/dispatch.ts";
import { intsOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { withRank } from "../../core/shape.ts";
import type { HostTensor, Tensor, TensorInfo } from "../../core/tensor.ts";
import { ConcatV2, Pack, Split, Unpack } from "../array/joins.ts";
import { add, mul, sub, zerosLike } from "../compose.ts";
import { defineOp } from "../define.ts";
import { Sigmoid } from "../math/exponential.ts";
import { Tanh } from "../math/hyperbolic.ts";
import { MatMul } from "../math/products.ts";
import { Maximum, Minimum } from "../math/selection.ts";
import { BlockLSTMGrad, BlockLSTMGradV2, cellType, results, weights } from "./recurrent-gradients.ts";

const namesOf = <T extends object>(table: T) => Object.keys(table) as (keyof T)[];

type CellInputs<T> = Record<keyof typeof weights | "x", T>;
type CellResults<T> = Record<keyof typeof results, T>;

interface CellAttrs {
  readonly forget_bias?: number;
  readonly cell_clip: number;
  readonly use_peephole: boolean;
}

const eachResult = <T>(make: (name: keyof typeof results) => T): CellResults<T> =>
  Object.fromEntries(Object.keys(results).map((name) => [name, make(name as "h")])) as CellResults<T>;

const gates = (x: Tensor, state: Tensor, kernel: Tensor, bias: Tensor, count: number): readonly Tensor[] =>
  Split(
    { split_dim: 1, value: add(MatMul({ a: ConcatV2({ values: [x, state], axis: 1 }), b: kernel }), bias) },
    { num_split: count },
  );

/** Only the op without a `forget_bias` has the forget gate before the candidate. */
function lstmStep(
  { x, cs_prev, h_prev, w, wci, wcf, wco, b }: CellInputs<Tensor>,
  { forget_bias, cell_clip, use_peephole }: CellAttrs,
): CellResults<Tensor> {
  const [admit, second, third, emit] = gates(x, h_prev, w, b, 4);
  const [forget, candidate] = forget_bias === undefined ? [second, third] : [add(third, forget_bias), second];
  const open = (gate: Tensor, memory: Tensor, peephole: Tensor): Tensor =>
    Sigmoid({ x: use_peephole ? add(gate, mul(memory, peephole)) : gate });
  const [i, f, ci] = [open(admit, cs_prev, wci), open(forget, cs_prev, wcf), Tanh({ x: candidate })];
  const memory = add(mul(ci, i), mul(cs_prev, f));
  const cs = cell_clip > 0 ? Maximum({ x: Minimum({ x: memory, y: cell_clip }), y: -cell_clip }) : memory;
  const [o, co] = [open(emit, cs, wco), Tanh({ x: cs })];
  return { i, cs, f, o, ci, co, h: mul(co, o) };
}

const resultShapes =
  (rank: number) =>
  ({ x, cs_prev }: CellInputs<TensorInfo>) =>
    eachResult(() => [...withRank(x.shape, rank, "x").slice(0, -1), withRank(cs_prev.shape, 2, "cs_prev")[1]]);

const firstAttrs = {
  forget_bias: attr.float(1),
  cell_clip: attr.float(3),
  use_peephole: attr.bool(false),
  T: cellType,
};

export const LSTMBlockCell = defineOp("LSTMBlockCell", {
  inputs: { x: "T", ...weights },
  outputs: results,
  attrs: firstAttrs,
  shape: resultShapes(2),
  expand: lstmStep,
});

/** The steps from `seq_len_max` on give zeros. */
function lstmSequence(
  inputs: CellInputs<HostTensor> & { seq_len_max: HostTensor },
  attrs: CellAttrs,
): CellResults<HostTensor> {
  const [[length], [steps]] = [intsOf(inputs.seq_len_max), inputs.x.dims];
  if (length < 0 || length > steps) throw invalidArgument(`seq_len_max must be from 0 to ${steps}, but is ${length}.`);
  return inContext(EAGER, () => {
    const blank = eachResult(() => zerosLike(inputs.cs_prev));
    let last: Pick<CellResults<Tensor>, "cs" | "h"> = { cs: inputs.cs_prev, h: inputs.h_prev };
    const all = Unpack({ value: inputs.x }, { num: steps }).map((x, time) => {
      const step = time < length ? lstmStep({ ...inputs, x, cs_prev: last.cs, h_prev: last.h }, attrs) : blank;
      last = step;
      return step;
    });
    return eachResult((name) => Pack({ values: all.map((step) => step[name]) }).host());
  });
}

const sequence = {
  inputs: { seq_len_max: "int64", x: "T", ...weights },
  outputs: results,
  shape: resultShapes(3),
  kernel: lstmSequence,
} as const;

/** As in TensorFlow, it flows only from `cs` and `h`, and does not see `cell_clip`. */
const sequenceGradient = (backward: typeof BlockLSTMGrad) =>
  ({
    saves: ["seq_len_max", "x", ...namesOf(weights), ...namesOf(results)],
    all(
      upstream: CellResults<Tensor>,
      forward: CellInputs<Tensor> & CellResults<Tensor> & { seq_len_max: Tensor },
      { use_peephole }: CellAttrs,
    ) {
      const found = backward({ ...forward, cs_grad: upstream.cs, h_grad: upstream.h }, { use_peephole });
      return Object.fromEntries(Object.entries(found).map(([name, value]) => [name.replace("_grad", ""), value]));
    },
  }) as const;

export const BlockLSTM = defineOp("BlockLSTM", {
  ...sequence,
  attrs: firstAttrs,
  gradient: sequenceGradient(BlockLSTMGrad),
});

export const BlockLSTMV2 = defineOp("BlockLSTMV2", {
  ...sequence,
  attrs: { cell_clip: attr.float(0), use_peephole: attr.bool(false), T: cellType },
  gradient: sequenceGradient(BlockLSTMGradV2),
});

export const GRUBlockCell = defineOp("GRUBlockCell", {
  inputs: { x: "T", h_prev: "T", w_ru: "T", w_c: "T", b_ru: "T", b_c: "T" },
  outputs: { r: "T", u: "T", c: "T", h: "T" },
  attrs: { T: attr.type(["float32"]) },
  shape({ h_prev }) {
    const shape = withRank(h_prev.shape, 2, "h_prev");
    return { r: shape, u: shape, c: shape, h: shape };
  },
  expand({ x, h_prev, w_ru, w_c, b_ru, b_c }) {
    const [r, u] = gates(x, h_prev, w_ru, b_ru, 2).map((gate) => Sigmoid({ x: gate }));
    const c = Tanh({ x: gates(x, mul(h_prev, r), w_c, b_c, 1)[0] });
    return { r, u, c, h: add(mul(u, sub(h_prev, c)), c) };
  },
});
