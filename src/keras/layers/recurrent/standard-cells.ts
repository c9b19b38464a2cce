// The simple, LSTM and GRU cells. Their kernels hold the gates side by side, in Keras's order.

import { concat, ones, split, unstack } from "../../../api/array/index.ts";
import { matmul } from "../../../api/math/index.ts";
import type { Shape } from "../../../core/shape.ts";
import type { Tensor } from "../../../core/tensor.ts";
import { add, mul, sub } from "../../../ops/compose.ts";
import { BiasAdd } from "../../../ops/nn/bias.ts";
import type { Variable } from "../../../ops/state/variable.ts";
import type { Activate, ActivationLike } from "../../activations.ts";
import { getInitializer, type InitializerLike } from "../../initializers.ts";
import { checkCount } from "../../names.ts";
import { classNameOf, type Schema, settingsOf } from "../../serialization.ts";
import type { Shapes } from "../../structures.ts";
import { activationFor } from "../activation.ts";
import { allArguments, type WeightSettings, weightSettings } from "../arguments.ts";
import { checkRate } from "../dropout.ts";
import type { CallOptions, LayerOptions } from "../layer.ts";
import { LayerRandom, type LayerSeedOptions } from "../seed-generator.ts";
import { channelsOf, type DynamicSize, sizeAt, withTrailingAxes } from "../sizes.ts";
import { type CellInput, type CellOutput, type PreparedCell, RNNCell } from "./cell.ts";

/** By default the kernel starts as `glorot_uniform`, the recurrent kernel as `orthogonal`, and the bias as `zeros`. */
export interface SimpleRNNCellOptions
  extends LayerOptions,
    LayerSeedOptions,
    WeightSettings<"kernel" | "recurrent" | "bias"> {
  /** `tanh` by default, and none with `null`. */
  readonly activation?: ActivationLike | null;
  /** True by default. */
  readonly useBias?: boolean;
  /** The dropout rate of the inputs. Every step uses the same mask. */
  readonly dropout?: number;
  /** The dropout rate of the state. Every step uses the same mask. */
  readonly recurrentDropout?: number;
}

/** The options of `LSTMCell`. */
export interface LSTMCellOptions extends SimpleRNNCellOptions {
  /** The activation of the gates; `sigmoid` by default. */
  readonly recurrentActivation?: ActivationLike | null;
  /** Whether the forget gate's bias starts at 1. True by default. */
  readonly unitForgetBias?: boolean;
}

/** The options of `GRUCell`. */
export interface GRUCellOptions extends SimpleRNNCellOptions {
  /** The activation of the gates; `sigmoid` by default. */
  readonly recurrentActivation?: ActivationLike | null;
  /** Whether the reset gate applies after the recurrent product, which then has a bias of its own. True by default. */
  readonly resetAfter?: boolean;
}

/** The layers that are made of these cells take the same options. */
export const CELL_SCHEMA: Schema = {
  positional: ["units"],
  defaults: {
    activation: "tanh",
    useBias: true,
    dropout: 0,
    recurrentDropout: 0,
    seed: null,
    kernelInitializer: "glorot_uniform",
    kernelRegularizer: undefined,
    kernelConstraint: undefined,
    recurrentInitializer: "orthogonal",
    recurrentRegularizer: undefined,
    recurrentConstraint: undefined,
    biasInitializer: "zeros",
    biasRegularizer: undefined,
    biasConstraint: undefined,
  },
  ignored: ["implementation", "useCudnn", "inputDim", "inputLength"],
};
export const LSTM_SCHEMA: Schema = { defaults: { recurrentActivation: "sigmoid", unitForgetBias: true } };
export const GRU_SCHEMA: Schema = { defaults: { recurrentActivation: "sigmoid", resetAfter: true } };

const biased = (value: Tensor, bias: Tensor | undefined): Tensor => (bias ? BiasAdd({ value, bias }) : value);

/** What the simple, LSTM and GRU cells share. */
export abstract class StandardCell extends RNNCell {
  /** @internal */
  static override readonly schema: Schema = CELL_SCHEMA;
  readonly units: number;
  /** The weights exist once the cell is built. */
  kernel!: Variable;
  recurrentKernel!: Variable;
  bias: Variable | undefined;
  protected readonly activation: (x: Tensor) => Tensor;
  readonly #gates: number;
  /** The shapes of one example's input and state. */
  #shapes: Shape[] = [];
  readonly #random: LayerRandom | undefined;

  /** @internal */
  constructor(gates: number, units: number, options: SimpleRNNCellOptions) {
    super(allArguments(options, { units }));
    const [name, settings] = [classNameOf(new.target), settingsOf<SimpleRNNCellOptions>(this)];
    this.units = checkCount(units, `${name}: units`);
    this.activation = activationFor(settings.activation);
    this.#gates = gates;
    const rates = (["dropout", "recurrentDropout"] as const).map((key) => checkRate(settings[key], `${name}: ${key}`));
    this.#random = rates.some(Boolean) ? new LayerRandom(this, options.seed) : undefined;
  }

  /** @internal */
  protected get channelAxis(): number {
    return this.inputRank - 1;
  }

  /** @internal The sizes of a kernel before those of its channels. */
  protected get kernelSize(): readonly number[] {
    return [];
  }

  /** @internal */
  protected multiply(x: Tensor, kernel: Tensor, _isState: boolean): Tensor {
    return matmul(x, kernel);
  }

  /** @internal Multiplies by `kernel` after dropout. With several masks, each applies to an equal share of its columns. */
  protected droppedProduct(kernel: Tensor, masks: readonly Tensor[], isState = true): Activate {
    if (masks.length <= 1) return (x) => this.multiply(masks.length === 1 ? mul(x, masks[0]) : x, kernel, isState);
    const parts = split(kernel, masks.length, { axis: -1 });
    return (x) =>
      concat(
        masks.map((mask, i) => this.multiply(mul(x, mask), parts[i], isState)),
        this.channelAxis - this.inputRank,
      );
  }

  /** @internal */
  protected biasLayout(width: number, initializer: InitializerLike): { shape: Shape; initializer: InitializerLike } {
    return { shape: [width], initializer };
  }

  /**
   * The cell's arithmetic, given the product of the inputs with the kernel, and the dropout masks of the state.
   * @internal
   */
  protected abstract recur(product: Activate, stateMasks: readonly Tensor[]): PreparedCell;

  protected override build([inputShape]: Shapes<CellInput>): void {
    const { useBias, biasInitializer } = settingsOf<SimpleRNNCellOptions>(this);
    const [width, channels] = [this.#gates * this.units, channelsOf(inputShape, this.channelAxis - this.inputRank)];
    this.#shapes = [this.inputRank > 2 ? inputShape.slice(1) : [channels], this.stateShapes(inputShape)[0]];
    this.kernel = this.addWeight({ ...weightSettings(this, "kernel"), shape: [...this.kernelSize, channels, width] });
    const recurrent = {
      ...weightSettings(this, "recurrent"),
      name: "recurrent_kernel",
      shape: [...this.kernelSize, this.units, width],
    };
    this.recurrentKernel = this.addWeight(recurrent);
    if (useBias)
      this.bias = this.addWeight({
        ...weightSettings(this, "bias"),
        ...this.biasLayout(width, biasInitializer as InitializerLike),
      });
  }

  #begin(batch: DynamicSize, training: boolean | undefined): PreparedCell {
    const { dropout, recurrentDropout } = settingsOf<SimpleRNNCellOptions>(this);
    const random = training ? this.#random : undefined;
    // As in Keras, dropout on the state gives each gate masks of its own.
    const masks = (rate: number, shape: Shape): Tensor[] =>
      random && rate > 0
        ? Array.from({ length: recurrentDropout > 0 || this.inputRank > 2 ? this.#gates : 1 }, () =>
            random.dropout(ones([batch, ...shape], { dtype: this.computeDtype }), rate),
          )
        : [];
    const product = this.droppedProduct(this.kernel.read(), masks(dropout, this.#shapes[0]), false);
    return this.recur(product, masks(recurrentDropout, this.#shapes[1]));
  }

  /** @internal */
  override begin(batch: DynamicSize, training: boolean | undefined): PreparedCell {
    // A subclass's own `call` must see every step.
    return this.call === StandardCell.prototype.call ? this.#begin(batch, training) : super.begin(batch, training);
  }

  protected call([input, states]: CellInput, { training }: CallOptions<CellInput>): CellOutput {
    const run = this.#begin(sizeAt(input, 0), training);
    return run.step(run.project(input), states);
  }
}

/** `activation(input · kernel + state · recurrentKernel + bias)`, which is also the next state. */
export class SimpleRNNCell extends StandardCell {
  static override readonly className: string = "SimpleRNNCell";
  readonly stateSize: number;

  constructor(units: number, options: SimpleRNNCellOptions = {}) {
    super(1, units, options);
    this.stateSize = units;
  }

  /** @internal */
  protected recur(product: Activate, stateMasks: readonly Tensor[]): PreparedCell {
    const [recurrent, bias] = [this.droppedProduct(this.recurrentKernel.read(), stateMasks), this.bias?.read()];
    return {
      project: (inputs) => biased(product(inputs), bias),
      step: (projected, [state]) => {
        const output = this.activation(add(recurrent(state), projected));
        return [output, [output]];
      },
    };
  }
}

/** One step of a long short-term memory. Its states are its output and its memory. */
export class LSTMCell extends StandardCell {
  static override readonly className: string = "LSTMCell";
  /** @internal */
  static override readonly schema: Schema = LSTM_SCHEMA;
  readonly stateSize: readonly number[];
  readonly #gate: Activate;

  constructor(units: number, options: LSTMCellOptions = {}) {
    super(4, units, options);
    this.stateSize = [units, units];
    this.#gate = activationFor(settingsOf<LSTMCellOptions>(this).recurrentActivation);
  }

  /** @internal */
  protected override biasLayout(width: number, given: InitializerLike): { shape: Shape; initializer: InitializerLike } {
    if (!settingsOf<LSTMCellOptions>(this).unitForgetBias) return super.biasLayout(width, given);
    const part = (initializer: InitializerLike, gates: number) =>
      getInitializer(initializer)([gates * this.units], this.dtype);
    return { shape: [width], initializer: () => concat([part(given, 1), part("ones", 1), part(given, 2)], 0) };
  }

  /** @internal */
  protected recur(product: Activate, stateMasks: readonly Tensor[]): PreparedCell {
    const [recurrent, bias] = [this.droppedProduct(this.recurrentKernel.read(), stateMasks), this.bias?.read()];
    return {
      project: (inputs) =>
        bias && this.channelAxis < this.inputRank - 1
          ? add(product(inputs), withTrailingAxes(bias, this.inputRank - 1))
          : biased(product(inputs), bias),
      step: (projected, [previous, memory]) => {
        const [admit, forget, candidate, emit] = split(add(recurrent(previous), projected), 4, {
          axis: this.channelAxis,
        });
        const remembered = add(mul(this.#gate(forget), memory), mul(this.#gate(admit), this.activation(candidate)));
        const output = mul(this.#gate(emit), this.activation(remembered));
        return [output, [output, remembered]];
      },
    };
  }
}

/** One step of a gated recurrent unit. Its state is its output. */
export class GRUCell extends StandardCell {
  static override readonly className: string = "GRUCell";
  /** @internal */
  static override readonly schema: Schema = GRU_SCHEMA;
  readonly stateSize: number;
  readonly resetAfter: boolean;
  readonly #gate: Activate;

  constructor(units: number, options: GRUCellOptions = {}) {
    super(3, units, options);
    const { resetAfter, recurrentActivation } = settingsOf<GRUCellOptions>(this);
    this.stateSize = units;
    this.resetAfter = resetAfter;
    this.#gate = activationFor(recurrentActivation);
  }

  /** @internal */
  protected override biasLayout(
    width: number,
    initializer: InitializerLike,
  ): { shape: Shape; initializer: InitializerLike } {
    return { shape: this.resetAfter ? [2, width] : [width], initializer };
  }

  /** Returns the state's term for the two gates, and a function from the reset gate to its term for the candidate. */
  #stateTerms(masks: readonly Tensor[], bias: Tensor | undefined): (state: Tensor) => [Tensor, Tensor, Activate] {
    if (this.resetAfter) {
      const product = this.droppedProduct(this.recurrentKernel.read(), masks);
      return (state) => {
        const [update, reset, candidate] = split(biased(product(state), bias), 3, { axis: 1 });
        return [update, reset, (gate) => mul(gate, candidate)];
      };
    }
    const kernels = split(this.recurrentKernel.read(), [2 * this.units, this.units], { axis: 1 });
    const [gates, candidate] = [
      this.droppedProduct(kernels[0], masks.slice(0, 2)),
      this.droppedProduct(kernels[1], masks.slice(2)),
    ];
    return (state) => {
      const [update, reset] = split(gates(state), 2, { axis: 1 });
      return [update, reset, (gate) => candidate(mul(gate, state))];
    };
  }

  /** @internal */
  protected recur(product: Activate, stateMasks: readonly Tensor[]): PreparedCell {
    const [inputBias, stateBias] = this.bias && this.resetAfter ? unstack(this.bias) : [this.bias?.read()];
    const stateTerms = this.#stateTerms(stateMasks, stateBias);
    return {
      project: (inputs) => biased(product(inputs), inputBias),
      step: (projected, [state]) => {
        const fromInput = split(projected, 3, { axis: 1 });
        const [update, reset, afterReset] = stateTerms(state);
        const keep = this.#gate(add(fromInput[0], update));
        const candidate = this.activation(add(fromInput[2], afterReset(this.#gate(add(fromInput[1], reset)))));
        const output = add(mul(keep, state), mul(sub(1, keep), candidate));
        return [output, [output]];
      },
    };
  }
}
