// One step of each recurrent layer. A cell is told where its inputs are, since the operators number them differently.

import { unimplemented } from "../../../core/errors.ts";
import type { Tensor } from "../../../core/tensor.ts";
import type { FusedActivation } from "../../../formats/tflite/schema.ts";
import { add, mul, sub } from "../../../ops/compose.ts";
import { Square } from "../../../ops/math/arithmetic.ts";
import { Rsqrt, Sigmoid } from "../../../ops/math/exponential.ts";
import { Mean } from "../../../ops/reduction/reduce.ts";
import { inFixedPoint, ONE } from "../fixed-point.ts";
import { DENSE, realProduct } from "../linear.ts";
import {
  cast,
  centered,
  clamp,
  fromSteps,
  isQuantized,
  type QuantizedTensor,
  rangeOf,
  rescale,
  roundingShift,
  scaleOf,
} from "../quantization.ts";
import { activate, type OperatorSite } from "../site.ts";

export interface Cell {
  /** The indices of the inputs that hold the states. The first state is also the output. */
  readonly states: readonly number[];
  /** The terms that depend only on the input, which are computed for all steps at once. */
  project(x: Tensor, auxiliary?: Tensor): Tensor[];
  step(states: readonly Tensor[], terms: readonly Tensor[]): Tensor[];
}

interface CellOptions {
  readonly activation: FusedActivation;
  readonly asymmetricInputs: boolean;
}

const productsOf =
  (site: OperatorSite, { asymmetricInputs }: CellOptions) =>
  (x: Tensor, weights: number): Tensor =>
    realProduct(site, x, weights, DENSE, !asymmetricInputs);

const plus = (x: Tensor, y: Tensor | false | undefined): Tensor => (y ? add(x, y) : x);

/** The weights, recurrent weights, bias and state are the inputs from `first` on. */
export function simpleCell(site: OperatorSite, options: CellOptions, first: number, auxiliaryWeights = -1): Cell {
  const times = productsOf(site, options);
  return {
    states: [first + 3],
    project: (x, auxiliary) => [
      plus(add(times(x, first), site.input(first + 2)), auxiliary && times(auxiliary, auxiliaryWeights)),
    ],
    step: ([state], [term]) => [activate(add(term, times(state, first + 1)), options.activation)],
  };
}

export interface LstmLayout {
  /** The first of 17: four gates' weights and recurrent weights, three peepholes, four biases, and a projection with its bias. */
  readonly weights: number;
  readonly states: number;
  readonly layerNorms?: number;
  readonly auxiliaryWeights?: number;
}

export interface LstmOptions extends CellOptions {
  readonly cellClip: number;
  readonly projectionClip: number;
  /** Whether the recurrent weights are vectors, which stand for diagonal matrices. */
  readonly isDiagonal?: boolean;
}

/** The indices of one gate's inputs. One that cannot be there is -1. */
type Gate = Readonly<Record<"weights" | "recurrent" | "peephole" | "bias" | "layerNorm" | "auxiliary", number>>;

/** The forget, cell and output gates, and then the input gate, unless that is coupled to the forget gate. */
function gatesOf(site: OperatorSite, { weights, layerNorms, auxiliaryWeights }: LstmLayout): Gate[] {
  return [1, 2, 3, 0]
    .map((gate) => ({
      weights: weights + gate,
      recurrent: weights + 4 + gate,
      peephole: [weights + 8, weights + 9, -1, weights + 10][gate],
      bias: weights + 11 + gate,
      layerNorm: layerNorms ? layerNorms + gate : -1,
      auxiliary: auxiliaryWeights ? auxiliaryWeights + gate : -1,
    }))
    .filter((gate, i) => i < 3 || site.has(gate.weights));
}

const [FORGET, CELL, OUTPUT, INPUT] = [0, 1, 2, 3];
const LAYER_NORM_EPSILON = 1e-8;

const clip = (x: Tensor, limit: number): Tensor => (limit > 0 ? clamp(x, [-limit, limit]) : x);

function normalized(x: Tensor): Tensor {
  const mean = (input: Tensor): Tensor => Mean({ input, reduction_indices: [-1] }, { keep_dims: true });
  const deviations = sub(x, mean(x));
  return mul(deviations, Rsqrt({ x: add(mean(Square({ x: deviations })), LAYER_NORM_EPSILON) }));
}

function floatLstmCell(site: OperatorSite, options: LstmOptions, layout: LstmLayout): Cell {
  const [gates, times, projection] = [gatesOf(site, layout), productsOf(site, options), layout.weights + 15];
  return {
    states: [layout.states, layout.states + 1],
    project: (x, auxiliary) =>
      gates.map((gate) => plus(times(x, gate.weights), auxiliary && times(auxiliary, gate.auxiliary))),
    step([output, cell], terms) {
      const sumFor = (index: number, seen: Tensor): Tensor => {
        const { recurrent, peephole, layerNorm, bias } = gates[index];
        const fedBack = options.isDiagonal ? mul(output, site.real(recurrent)) : times(output, recurrent);
        const total = plus(add(terms[index], fedBack), site.has(peephole) && mul(seen, site.real(peephole)));
        return add(site.has(layerNorm) ? mul(normalized(total), site.input(layerNorm)) : total, site.input(bias));
      };
      const forget = Sigmoid({ x: sumFor(FORGET, cell) });
      const admit = gates[INPUT] ? Sigmoid({ x: sumFor(INPUT, cell) }) : sub(1, forget);
      const next = clip(
        add(mul(forget, cell), mul(admit, activate(sumFor(CELL, cell), options.activation))),
        options.cellClip,
      );
      const hidden = mul(Sigmoid({ x: sumFor(OUTPUT, next) }), activate(next, options.activation));
      if (!site.has(projection)) return [hidden, next];
      return [
        clip(
          plus(times(hidden, projection), site.has(projection + 1) && site.input(projection + 1)),
          options.projectionClip,
        ),
        next,
      ];
    },
  };
}

/** A gate's sum has three integer bits. */
const GATE_BITS = 3;
const GATE_SCALE = 2 ** (GATE_BITS - 15);

/** The activations and weights are int8, and the gates and the cell are int16. */
function integerLstmCell(site: OperatorSite, options: LstmOptions, layout: LstmLayout): Cell {
  const [gates, projection] = [gatesOf(site, layout), layout.weights + 15];
  const { intermediates } = site.operator;
  if (site.info(0).dtype !== "int8" || intermediates.length !== 5 || site.has(gates[FORGET].layerNorm))
    throw unimplemented("an integer LSTM must have int8 inputs, int16 gates and no layer normalisation.");
  const [outputInfo, cellInfo, hiddenInfo] = [site.info(layout.states), site.info(layout.states + 1), intermediates[4]];
  const cellBits = 15 + Math.round(Math.log2(scaleOf(cellInfo)));
  if (!(cellBits >= 0 && cellBits <= 6))
    throw unimplemented(`the cell's scale of ${scaleOf(cellInfo)} is not supported.`);
  const toShort = (x: Tensor): Tensor => clamp(x, rangeOf("int16"));
  const factorOf = (index: number, from: number, to: number): number =>
    Math.fround(Math.fround(scaleOf(site.info(index)) * from) / to);
  const times = (x: Tensor, info: typeof outputInfo, weights: number, bias: number, scale: number): Tensor => {
    const products = DENSE.apply(centered(x, info as QuantizedTensor, "int32"), cast(site.input(weights), "int32"));
    return rescale(plus(products, site.has(bias) && site.input(bias)), factorOf(weights, scaleOf(info), scale));
  };
  const toByte = (steps: Tensor, info: typeof outputInfo): Tensor =>
    fromSteps(steps, { ...(info as QuantizedTensor), dtype: "int8" });
  return {
    states: [layout.states, layout.states + 1],
    project: (x) => gates.map(({ weights, bias }) => toShort(times(x, site.info(0), weights, bias, GATE_SCALE))),
    step([output, storedCell], terms) {
      const gateAt = (index: number, seen: Tensor): Tensor => {
        const { recurrent, peephole } = gates[index];
        let total = toShort(add(terms[index], times(output, outputInfo, recurrent, -1, GATE_SCALE)));
        if (site.has(peephole)) {
          const peeped = mul(seen, cast(site.input(peephole), "int32"));
          total = toShort(add(total, rescale(peeped, factorOf(peephole, scaleOf(cellInfo), GATE_SCALE))));
        }
        return inFixedPoint(index === CELL ? "tanh" : "sigmoid", total, GATE_BITS);
      };
      const cell = cast(storedCell, "int32");
      const forget = gateAt(FORGET, cell);
      const admitted = mul(gates[INPUT] ? gateAt(INPUT, cell) : sub(ONE, forget), gateAt(CELL, cell));
      const unclipped = toShort(add(roundingShift(mul(forget, cell), 15), roundingShift(admitted, 15 + cellBits)));
      const next = clip(unclipped, Math.min(ONE, Math.trunc(options.cellClip / scaleOf(cellInfo))));
      const gated = mul(gateAt(OUTPUT, next), inFixedPoint("tanh", next, cellBits));
      const hidden = toByte(rescale(gated, Math.fround(2 ** -30 / scaleOf(hiddenInfo))), hiddenInfo);
      if (!site.has(projection)) return [hidden, cast(next, "int16")];
      const projected = toByte(times(hidden, hiddenInfo, projection, projection + 1, scaleOf(outputInfo)), outputInfo);
      return [
        clip(projected, Math.min(127, Math.trunc(options.projectionClip / scaleOf(outputInfo)))),
        cast(next, "int16"),
      ];
    },
  };
}

export const lstmCell = (site: OperatorSite, options: LstmOptions, layout: LstmLayout): Cell =>
  (isQuantized(site.info(0)) ? integerLstmCell : floatLstmCell)(site, options, layout);
