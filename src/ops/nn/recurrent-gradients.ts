// The backward passes of the fused recurrent cells.

import { attr } from "../../core/attrs.ts";
import { EAGER, inContext } from "../../core/dispatch.ts";
import { scalarOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { UNKNOWN, withRank } from "../../core/shape.ts";
import type { HostTensor, Tensor, TensorInfo } from "../../core/tensor.ts";
import { ConcatV2, Pack, SplitV, Unpack } from "../array/joins.ts";
import { Slice } from "../array/slices.ts";
import { add, mul, shapeOf, sub, sum, zerosLike } from "../compose.ts";
import { defineOp } from "../define.ts";
import { MatMul } from "../math/products.ts";

export const cellType = attr.type(["float16", "float32"]);
export const weights = { cs_prev: "T", h_prev: "T", w: "T", wci: "T", wcf: "T", wco: "T", b: "T" } as const;
export const results = { i: "T", cs: "T", f: "T", o: "T", ci: "T", co: "T", h: "T" } as const;

const { h: _, ...gateResults } = results;
const cellInputs = { x: "T", ...weights, ...gateResults, cs_grad: "T", h_grad: "T" } as const;
const peepholeGradients = { wci_grad: "T", wcf_grad: "T", wco_grad: "T" } as const;
const gradientAttrs = { use_peephole: attr.bool(), T: cellType };

type CellInputs<T> = Record<keyof typeof cellInputs, T>;

const throughSigmoid = (upstream: Tensor, y: Tensor): Tensor => mul(upstream, mul(y, sub(1, y)));
const throughTanh = (upstream: Tensor, y: Tensor): Tensor => mul(upstream, sub(1, mul(y, y)));
const joined = (...values: Tensor[]): Tensor => ConcatV2({ values, axis: 1 });
const timesWider = (count: number, { shape }: TensorInfo): number[] =>
  withRank(shape, 2, "the state").map((size, axis) => (axis === 0 || size === UNKNOWN ? size : count * size));

/** From the gradient of `[x, state] kernel`, those of `x` and of the state. */
function throughKernel(upstream: Tensor, kernel: Tensor, x: Tensor): readonly Tensor[] {
  const size_splits = ConcatV2({ values: [Slice({ input: shapeOf(x), begin: [1], size: [1] }), [-1]], axis: 0 });
  const value = MatMul({ a: upstream, b: kernel }, { transpose_b: true });
  return SplitV({ value, size_splits, split_dim: 1 }, { num_split: 2 });
}

function lstmStepBack(inputs: CellInputs<Tensor>, usesPeephole: boolean, isForgetFirst: boolean) {
  const { cs_prev, wci, wcf, wco, i, cs, f, o, ci, co, cs_grad, h_grad } = inputs;
  const peep = (total: Tensor, gate: Tensor, peephole: Tensor): Tensor =>
    usesPeephole ? add(total, mul(gate, peephole)) : total;
  const ofPeephole = (gate: Tensor, memory: Tensor): Tensor =>
    usesPeephole ? sum(mul(gate, memory), 0) : zerosLike(wci);
  const emit = throughSigmoid(mul(h_grad, co), o);
  const memory = peep(add(throughTanh(mul(h_grad, o), co), cs_grad), emit, wco);
  const [admit, forget] = [throughSigmoid(mul(memory, ci), i), throughSigmoid(mul(memory, cs_prev), f)];
  const candidate = throughTanh(mul(memory, i), ci);
  return {
    cs_prev_grad: peep(peep(mul(memory, f), admit, wci), forget, wcf),
    dicfo: isForgetFirst ? joined(admit, forget, candidate, emit) : joined(admit, candidate, forget, emit),
    wci_grad: ofPeephole(admit, cs_prev),
    wcf_grad: ofPeephole(forget, cs_prev),
    wco_grad: ofPeephole(emit, cs),
  };
}

export const LSTMBlockCellGrad = defineOp("LSTMBlockCellGrad", {
  inputs: cellInputs,
  outputs: { cs_prev_grad: "T", dicfo: "T", ...peepholeGradients },
  attrs: gradientAttrs,
  shape: ({ cs_prev, wci, wcf, wco }) => ({
    cs_prev_grad: cs_prev.shape,
    dicfo: timesWider(4, cs_prev),
    wci_grad: wci.shape,
    wcf_grad: wcf.shape,
    wco_grad: wco.shape,
  }),
  expand: (inputs, { use_peephole }) => lstmStepBack(inputs, use_peephole, false),
});

const sequenceOutputs = {
  x_grad: "T",
  cs_prev_grad: "T",
  h_prev_grad: "T",
  w_grad: "T",
  ...peepholeGradients,
  b_grad: "T",
} as const;
type SequenceGradients<T> = Record<keyof typeof sequenceOutputs, T>;

/** Something for each gradient, made from the input that it belongs to. */
const eachGradient = <I, T>(inputs: CellInputs<I>, make: (input: I, name: keyof typeof sequenceOutputs) => T) =>
  Object.fromEntries(
    Object.keys(sequenceOutputs).map((name) => [
      name,
      make(inputs[name.replace("_grad", "") as "x"], name as "x_grad"),
    ]),
  ) as SequenceGradients<T>;

function lstmSequenceBack(
  inputs: CellInputs<HostTensor> & { h: HostTensor },
  length: number,
  usesPeephole: boolean,
  isForgetFirst: boolean,
) {
  const names = ["x", ...Object.keys(results), "cs_grad", "h_grad"] as "x"[];
  const rows = names.map((name) => Unpack({ value: inputs[name] }, { num: inputs.x.dims[0] }));
  const stepAt = (time: number) => ({
    ...inputs,
    ...Object.fromEntries(names.map((name, i) => [name, rows[i][time]])),
  });
  const [totals, ofSteps] = [eachGradient(inputs, zerosLike), rows[0].map(zerosLike)];
  for (let time = length - 1; time >= 0; time--) {
    const step = stepAt(time);
    const { cs, h } = time === 0 ? { cs: inputs.cs_prev, h: inputs.h_prev } : stepAt(time - 1);
    const upstream = { cs_grad: add(step.cs_grad, totals.cs_prev_grad), h_grad: add(step.h_grad, totals.h_prev_grad) };
    const { cs_prev_grad, dicfo, ...peepholes } = lstmStepBack(
      { ...step, cs_prev: cs, ...upstream },
      usesPeephole,
      isForgetFirst,
    );
    [ofSteps[time], totals.h_prev_grad] = throughKernel(dicfo, inputs.w, step.x);
    totals.cs_prev_grad = cs_prev_grad;
    const w_grad = MatMul({ a: joined(step.x, h), b: dicfo }, { transpose_a: true });
    for (const [name, part] of Object.entries({ ...peepholes, w_grad, b_grad: sum(dicfo, 0) }))
      totals[name as "w_grad"] = add(totals[name as "w_grad"], part);
  }
  if (length > 0) totals.x_grad = Pack({ values: ofSteps });
  return eachGradient(inputs, (_, name) => totals[name].host());
}

const defineSequenceGradient = (name: string, isForgetFirst: boolean) =>
  defineOp(name, {
    inputs: { seq_len_max: "int64", x: "T", ...weights, ...results, cs_grad: "T", h_grad: "T" },
    outputs: sequenceOutputs,
    attrs: gradientAttrs,
    shape(inputs) {
      withRank(inputs.x.shape, 3, "x");
      return eachGradient(inputs, ({ shape }) => shape);
    },
    kernel(inputs, { use_peephole }) {
      const [length, [steps]] = [scalarOf(inputs.seq_len_max), inputs.x.dims];
      if (!(length >= 0 && length <= steps))
        throw invalidArgument(`seq_len_max must be from 0 to ${steps}, but is ${length}.`);
      return inContext(EAGER, () => lstmSequenceBack(inputs, length, use_peephole, isForgetFirst));
    },
  });

export const BlockLSTMGrad = defineSequenceGradient("BlockLSTMGrad", false);
export const BlockLSTMGradV2 = defineSequenceGradient("BlockLSTMGradV2", true);

export const GRUBlockCellGrad = defineOp("GRUBlockCellGrad", {
  inputs: { x: "T", h_prev: "T", w_ru: "T", w_c: "T", b_ru: "T", b_c: "T", r: "T", u: "T", c: "T", d_h: "T" },
  outputs: { d_x: "T", d_h_prev: "T", d_c_bar: "T", d_r_bar_u_bar: "T" },
  attrs: { T: attr.type(["float32"]) },
  shape: ({ x, h_prev }) => ({
    d_x: x.shape,
    d_h_prev: h_prev.shape,
    d_c_bar: h_prev.shape,
    d_r_bar_u_bar: timesWider(2, h_prev),
  }),
  expand({ x, h_prev, w_ru, w_c, r, u, c, d_h }) {
    const d_c_bar = throughTanh(mul(d_h, sub(1, u)), c);
    const [xByCandidate, ofReset] = throughKernel(d_c_bar, w_c, x);
    const d_r_bar_u_bar = joined(throughSigmoid(mul(ofReset, h_prev), r), throughSigmoid(mul(d_h, sub(h_prev, c)), u));
    const [xByGates, stateByGates] = throughKernel(d_r_bar_u_bar, w_ru, x);
    const d_h_prev = add(add(stateByGates, mul(ofReset, r)), mul(d_h, u));
    return { d_x: add(xByGates, xByCandidate), d_h_prev, d_c_bar, d_r_bar_u_bar };
  },
});
