// Recurrent layers. As in TFLite, their states last from one run to the next.

import { scan } from "../../../api/control-flow/sequences.ts";
import { unimplemented } from "../../../core/errors.ts";
import type { Tensor } from "../../../core/tensor.ts";
import { ConcatV2, Split } from "../../../ops/array/joins.ts";
import { Transpose } from "../../../ops/array/reorder.ts";
import { ExpandDims } from "../../../ops/array/shapes.ts";
import { Slice, StridedSlice } from "../../../ops/array/slices.ts";
import { add, mul, reshape, reshapeLike, sum } from "../../../ops/compose.ts";
import { Sigmoid } from "../../../ops/math/exponential.ts";
import { Tanh } from "../../../ops/math/hyperbolic.ts";
import { DENSE, realProduct } from "../linear.ts";
import { cast, centered, fromSteps, isQuantized, type QuantizedTensor, rescale, scaleOf } from "../quantization.ts";
import { activate, type OperatorSite, type OperatorTable } from "../site.ts";
import { type Cell, lstmCell, simpleCell } from "./cells.ts";

/** A state may be declared flat. */
const statesOf = (site: OperatorSite, cell: Cell, batchAxis: number): Tensor[] =>
  cell.states.map((index) => reshape(site.input(index), [site.info(0).shape[batchAxis], -1]));

function keepStates(site: OperatorSite, indices: readonly number[], states: readonly Tensor[]): void {
  for (const [i, index] of indices.entries())
    site.surroundings.writeState(site.info(index), reshapeLike(states[i], site.input(index)));
}

function oneStep(site: OperatorSite, cell: Cell): Tensor {
  const states = cell.step(statesOf(site, cell, 0), cell.project(site.input(0)));
  keepStates(site, cell.states, states);
  return states[0];
}

interface Direction {
  readonly timeMajor: boolean;
  readonly reverse?: boolean;
}

function allSteps(
  site: OperatorSite,
  cell: Cell,
  { timeMajor, reverse = false }: Direction,
  inputs = [site.input(0)],
): Tensor {
  const swapped = (x: Tensor): Tensor => (timeMajor ? x : Transpose({ x, perm: [1, 0, 2] }));
  const [x, auxiliary] = inputs.map(swapped);
  const initializer = statesOf(site, cell, timeMajor ? 1 : 0);
  const history = scan((states, terms) => cell.step(states, terms), cell.project(x, auxiliary), {
    initializer,
    reverse,
  });
  const last = (input: Tensor): Tensor =>
    StridedSlice({ input, begin: [reverse ? 0 : -1], end: [0], strides: [1] }, { shrink_axis_mask: 1 });
  keepStates(site, cell.states, history.map(last));
  return swapped(history[0]);
}

/** An auxiliary input without weights of its own is the backward cell's only input. */
function bothWays(
  site: OperatorSite,
  cells: readonly Cell[],
  options: { timeMajor: boolean; mergeOutputs: boolean },
  auxiliary: number,
  hasWeights: boolean,
): Tensor[] {
  const given = [0, auxiliary]
    .filter((index) => site.has(index) && !site.info(index).shape.includes(0))
    .map((index) => site.input(index));
  const values = cells.map((cell, i) => {
    const inputs = hasWeights ? given : [given[i] ?? given[0]];
    return allSteps(site, cell, { timeMajor: options.timeMajor, reverse: i === 1 }, inputs);
  });
  return options.mergeOutputs ? [ConcatV2({ values, axis: -1 })] : values;
}

const LSTM_LAYOUT = { weights: 1, states: 18, layerNorms: 20 };

/** It has one matrix for all gates, and also gives its two temporaries. */
function basicLstm(site: OperatorSite): Tensor[] {
  if (isQuantized(site.info(0))) throw unimplemented("the basic kernel is supported only for floats.");
  const joined = ConcatV2({ values: [site.real(0), site.real(1)], axis: -1 });
  const sums = add(DENSE.apply(joined, site.real(2)), site.input(3));
  const [admit, candidate, forget, emit] = Split({ split_dim: -1, value: sums }, { num_split: 4 });
  const cell = add(mul(Sigmoid({ x: admit }), Tanh({ x: candidate })), mul(Sigmoid({ x: forget }), site.real(4)));
  const output = mul(Sigmoid({ x: emit }), Tanh({ x: cell }));
  keepStates(site, [1, 4], [output, cell]);
  return [output, cell, joined, sums];
}

/** Each filter remembers its last few products with the input, and weighs them by their age. */
function svdf(site: OperatorSite): Tensor {
  const { rank, activation, asymmetricInputs } = site.options("SVDF");
  const [input, state, { output }] = [site.info(0), site.info(4), site];
  const [filters, memory] = site.info(2).shape;
  const factor = (first: number, second: number, to: number): number =>
    Math.fround((scaleOf(site.info(first)) * scaleOf(site.info(second))) / to);
  const newest = isQuantized(input)
    ? fromSteps(
        rescale(
          DENSE.apply(centered(site.input(0), input, "int32"), cast(site.input(1), "int32")),
          factor(0, 1, scaleOf(state)),
        ),
        state as QuantizedTensor,
      )
    : realProduct(site, site.input(0), 1, DENSE, !asymmetricInputs);
  const older = Slice({ input: reshape(site.input(4), [-1, filters, memory]), begin: [0, 0, 1], size: [-1, -1, -1] });
  const next = ConcatV2({ values: [older, ExpandDims({ input: newest, dim: -1 })], axis: -1 });
  keepStates(site, [4], [next]);
  const weighed = isQuantized(state)
    ? mul(centered(next, state, "int32"), cast(site.input(2), "int32"))
    : mul(next, site.real(2));
  const sums = sum(reshape(weighed, [-1, filters / rank, rank * memory]), [-1]);
  const biased = site.has(3) ? add(sums, site.input(3)) : sums;
  return isQuantized(output)
    ? fromSteps(rescale(biased, factor(4, 2, scaleOf(output))), output)
    : activate(biased, activation);
}

export const RECURRENT_OPERATORS: OperatorTable = {
  BIDIRECTIONAL_SEQUENCE_LSTM(site) {
    const options = site.options("BidirectionalSequenceLSTM");
    const cells = [0, 1].map((i) =>
      lstmCell(site, options, { weights: 1 + 17 * i, states: 35 + 2 * i, auxiliaryWeights: 40 + 4 * i }),
    );
    return bothWays(site, cells, options, 39, site.has(41));
  },
  BIDIRECTIONAL_SEQUENCE_RNN(site) {
    const options = site.options("BidirectionalSequenceRNN");
    return bothWays(
      site,
      [simpleCell(site, options, 1, 10), simpleCell(site, options, 5, 11)],
      options,
      9,
      site.has(10),
    );
  },
  LSTM(site) {
    const options = site.options("LSTM");
    return options.isBasic ? basicLstm(site) : oneStep(site, lstmCell(site, options, LSTM_LAYOUT));
  },
  RNN: (site) => oneStep(site, simpleCell(site, site.options("RNN"), 1)),
  SVDF: svdf,
  UNIDIRECTIONAL_SEQUENCE_LSTM(site) {
    const options = site.options("UnidirectionalSequenceLSTM");
    return allSteps(site, lstmCell(site, options, LSTM_LAYOUT), options);
  },
  UNIDIRECTIONAL_SEQUENCE_RNN(site) {
    const options = site.options("SequenceRNN");
    return allSteps(site, simpleCell(site, options, 1), options);
  },
};
