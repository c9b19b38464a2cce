// LSTMs whose products are convolutions, for sequences of sequences, images or volumes.

import { reshape } from "../../../api/array/index.ts";
import type { Shape } from "../../../core/shape.ts";
import type { Tensor } from "../../../core/tensor.ts";
import { checkCount } from "../../names.ts";
import { convolve } from "../../operations/convolve.ts";
import { classNameOf, type Schema, settingsOf } from "../../serialization.ts";
import type { DilatedWindowOptions } from "../convolution.ts";
import { channelsOf, sizesOf } from "../sizes.ts";
import { AxisLayout, type Size1D, type Size2D, type Size3D, type SpatialRank, toPadding, toSizes } from "../windows.ts";
import { Recurrent, type RNNOptions } from "./rnn.ts";
import { CELL_SCHEMA, LSTM_SCHEMA, LSTMCell, type LSTMCellOptions } from "./standard-cells.ts";
import { forCell } from "./standard-layers.ts";

/** The options of `ConvLSTM1D`, `ConvLSTM2D` and `ConvLSTM3D`. Strides, padding and dilation apply to the input. */
export interface ConvLSTMOptions<Size, ReturnState extends boolean = boolean>
  extends RNNOptions<ReturnState>,
    LSTMCellOptions,
    DilatedWindowOptions<Size> {}

type Settings = Required<ConvLSTMOptions<number[]>> & { readonly filters: number; readonly kernelSize: number[] };

class ConvLSTMCell extends LSTMCell {
  static override readonly className: string = "ConvLSTMCell";
  readonly #settings: Settings;
  readonly #layout: AxisLayout;

  constructor(settings: Settings, options: LSTMCellOptions) {
    super(settings.filters, forCell("conv_lstm_cell", options, LSTM_SCHEMA));
    this.#settings = settings;
    this.#layout = new AxisLayout(settings.kernelSize.length as SpatialRank, settings.dataFormat);
  }

  override get inputRank(): number {
    return this.#layout.rank + 2;
  }

  protected override get channelAxis(): number {
    return this.#layout.channelAxis;
  }

  protected override get kernelSize(): readonly number[] {
    return this.#settings.kernelSize;
  }

  override stateShapes(inputShape: Shape): number[][] {
    const { kernelSize, strides, dilationRate, padding, filters } = this.#settings;
    const sizes = this.#layout.spatialAxes.map((axis, i) => {
      const margin = toPadding(padding) === "SAME" ? 0 : (kernelSize[i] - 1) * dilationRate[i];
      return Math.ceil((channelsOf(inputShape, axis) - margin) / strides[i]);
    });
    const shape = this.#layout.arrange(1, sizes, filters).slice(1);
    return [shape, shape];
  }

  protected override multiply(x: Tensor, kernel: Tensor, isState: boolean): Tensor {
    const { strides, padding, dataFormat, dilationRate } = this.#settings;
    if (isState) return convolve(x, kernel, 1, "same", dataFormat, 1);
    // The inputs of all steps are convolved at once.
    const [leading, step] = [sizesOf(x).slice(0, -this.inputRank + 1), sizesOf(x).slice(-this.inputRank + 1)];
    const result = convolve(reshape(x, [-1, ...step]), kernel, strides, padding, dataFormat, dilationRate);
    return reshape(result, [...leading, ...sizesOf(result).slice(1)]);
  }
}

abstract class ConvLSTM<Size, ReturnState extends boolean> extends Recurrent<ReturnState> {
  /** @internal */
  static override readonly schema: Schema = {
    positional: ["filters", "kernelSize"],
    defaults: {
      ...CELL_SCHEMA.defaults,
      ...LSTM_SCHEMA.defaults,
      strides: 1,
      padding: "valid",
      dataFormat: "channels_last",
      dilationRate: 1,
    },
  };
  /** @internal */
  static readonly rank: SpatialRank;
  readonly cell: LSTMCell;
  readonly filters: number;

  constructor(filters: number, kernelSize: Size, options: ConvLSTMOptions<Size, ReturnState> = {}) {
    super(options, { filters, kernelSize });
    const [settings, name] = [settingsOf<Settings>(this), classNameOf(new.target)];
    const sizes = (["kernelSize", "strides", "dilationRate"] as const).map((key) => [
      key,
      toSizes(settings[key], new.target.rank, `${name}: ${key}`),
    ]);
    this.filters = checkCount(filters, `${name}: filters`);
    this.cell = new ConvLSTMCell({ ...settings, ...Object.fromEntries(sizes) }, options);
  }
}

/** An LSTM over `[batch, time, length, channels]`. */
export class ConvLSTM1D<ReturnState extends boolean = false> extends ConvLSTM<Size1D, ReturnState> {
  static override readonly className: string = "ConvLSTM1D";
  /** @internal */
  static override readonly rank = 1;
}

/** An LSTM over `[batch, time, height, width, channels]`. */
export class ConvLSTM2D<ReturnState extends boolean = false> extends ConvLSTM<Size2D, ReturnState> {
  static override readonly className: string = "ConvLSTM2D";
  /** @internal */
  static override readonly rank = 2;
}

/** An LSTM over `[batch, time, depth, height, width, channels]`. */
export class ConvLSTM3D<ReturnState extends boolean = false> extends ConvLSTM<Size3D, ReturnState> {
  static override readonly className: string = "ConvLSTM3D";
  /** @internal */
  static override readonly rank = 3;
}
