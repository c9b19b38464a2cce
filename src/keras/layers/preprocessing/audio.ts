// Layers that turn sound into spectrograms.

import { concat, reshape } from "../../../api/array/index.ts";
import { atan2, cast, log, matmul, maximum, pow, sqrt, square } from "../../../api/math/index.ts";
import { moveAxis } from "../../../api/nn/axes.ts";
import { conv1d } from "../../../api/nn/index.ts";
import { reduceMax } from "../../../api/reduction/index.ts";
import { linearToMelWeightMatrix } from "../../../api/signal/index.ts";
import { indicesUpTo } from "../../../core/shape.ts";
import type { Tensor } from "../../../core/tensor.ts";
import { add, div, mul, sub } from "../../../ops/compose.ts";
import type { Variable } from "../../../ops/state/variable.ts";
import { checkChoice } from "../../builtin/checks.ts";
import { STFT, type STFTOptions } from "../../builtin/initializers.ts";
import { shortTimeTransform } from "../../operations/algebra.ts";
import { knownSize } from "../../operations/axes.ts";
import { type Schema, settingsOf } from "../../serialization.ts";
import { EPSILON } from "../../targets.ts";
import { allArguments } from "../arguments.ts";
import { Layer, type LayerOptions } from "../layer.ts";
import { sizesOf } from "../sizes.ts";
import { AxisLayout, type DataFormatOptions, toPadding } from "../windows.ts";

export interface MelSpectrogramOptions extends LayerOptions {
  /** 2048 by default. */
  readonly fftLength?: number;
  /** The distance between frames; 512 by default. */
  readonly sequenceStride?: number;
  /** The length of the window; `fftLength` by default. */
  readonly sequenceLength?: number | null;
  readonly window?: "hann" | "hamming" | null;
  /** 16000 by default. */
  readonly samplingRate?: number;
  /** 128 by default. */
  readonly numMelBins?: number;
  /** By default the bins span from 20 Hz to half the sampling rate. */
  readonly minFreq?: number;
  readonly maxFreq?: number | null;
  /** Whether the result is in decibels. True by default. */
  readonly powerToDb?: boolean;
  /** How far below the batch's loudest value the result may go; 80 by default. */
  readonly topDb?: number;
  /** The power of the magnitudes; 2 by default. */
  readonly magExp?: number;
  readonly minPower?: number;
  readonly refPower?: number;
}

/** Turns `[batch, samples]` into `[batch, numMelBins, frames]`. */
export class MelSpectrogram extends Layer {
  static override readonly className: string = "MelSpectrogram";
  /** @internal */
  static override readonly schema: Schema = {
    defaults: {
      fftLength: 2048,
      sequenceStride: 512,
      sequenceLength: null,
      window: "hann",
      samplingRate: 16000,
      numMelBins: 128,
      minFreq: 20,
      maxFreq: null,
      powerToDb: true,
      topDb: 80,
      magExp: 2,
      minPower: 1e-10,
      refPower: 1,
    },
  };

  constructor(options: MelSpectrogramOptions = {}) {
    super(allArguments(options, { window: options.window }));
  }

  protected call(input: Tensor): Tensor {
    const {
      fftLength,
      sequenceStride,
      sequenceLength,
      window,
      samplingRate,
      numMelBins,
      minFreq,
      maxFreq,
      powerToDb,
      topDb,
      magExp,
      minPower,
      refPower,
    } = settingsOf<MelSpectrogramOptions>(this);
    const dtype = this.computeDtype === "float64" ? this.computeDtype : "float32";
    const [re, im] = shortTimeTransform(
      cast(input, dtype),
      sequenceLength ?? fftLength,
      sequenceStride,
      fftLength,
      window ?? undefined,
      true,
    );
    const weights = linearToMelWeightMatrix({
      numMelBins,
      numSpectrogramBins: (fftLength >> 1) + 1,
      sampleRate: samplingRate,
      lowerEdgeHertz: minFreq,
      upperEdgeHertz: maxFreq ?? Math.floor(samplingRate / 2),
      dtype,
    });
    const power = moveAxis(matmul(pow(add(square(re), square(im)), magExp / 2), weights), -1, -2);
    if (!powerToDb) return cast(power, this.computeDtype);
    const decibels = mul(log(div(maximum(power, minPower), Math.max(Math.abs(refPower), minPower))), 10 / Math.LN10);
    return cast(maximum(decibels, sub(reduceMax(decibels), topDb)), this.computeDtype);
  }
}

const MODES = ["log", "magnitude", "psd", "real", "imag", "angle", "stft"] as const;

export interface STFTSpectrogramOptions extends LayerOptions, Omit<STFTOptions, "side">, DataFormatOptions {
  /** `log` by default. */
  readonly mode?: (typeof MODES)[number];
  /** 256 by default. */
  readonly frameLength?: number;
  /** Half a frame by default. */
  readonly frameStep?: number | null;
  /** By default the least power of two that holds a frame. */
  readonly fftLength?: number | null;
  readonly padding?: "valid" | "same";
  /** Whether the frequencies and the channels each keep an axis. */
  readonly expandDims?: boolean;
}

/** A short-time Fourier transform of `[batch, samples, channels]`, as a convolution whose kernels can be trained. */
export class STFTSpectrogram extends Layer {
  static override readonly className: string = "STFTSpectrogram";
  /** @internal */
  static override readonly schema: Schema = {
    defaults: {
      mode: "log",
      frameLength: 256,
      frameStep: null,
      fftLength: null,
      window: "hann",
      periodic: false,
      scaling: "density",
      padding: "valid",
      dataFormat: "channels_last",
      expandDims: false,
    },
  };
  readonly #settings = settingsOf<STFTSpectrogramOptions>(this);
  #kernels: Variable[] = [];

  constructor(options: STFTSpectrogramOptions = {}) {
    super(allArguments(options, { window: options.window, scaling: options.scaling }));
    checkChoice(this.#settings.mode, "STFTSpectrogram: mode", MODES);
    checkChoice(this.#settings.scaling, "STFTSpectrogram: scaling", ["density", "spectrum", null]);
  }

  protected override build(): void {
    const { mode, frameLength, fftLength, window, periodic, scaling } = this.#settings;
    const half = (fftLength ?? 2 ** Math.ceil(Math.log2(frameLength))) >> 1;
    const sides = (["real", "imag"] as const).filter((side) => side === mode || (mode !== "real" && mode !== "imag"));
    this.#kernels = sides.map((side) => {
      const initializer = new STFT({ side, window, periodic, scaling });
      return this.addWeight({ name: `${side}_kernel`, shape: [frameLength, 1, half + 1], initializer });
    });
  }

  /** The mode's values, from the real and imaginary parts with the frequencies last. */
  #measure([re, im]: Tensor[]): Tensor {
    const { mode } = this.#settings;
    if (!im) return re;
    if (mode === "angle") return atan2(im, re);
    if (mode === "stft") return concat([re, im], -1);
    const [power, bins] = [add(square(re), square(im)), re.dims[2]];
    if (mode === "psd")
      return mul(
        power,
        indicesUpTo(bins).map((bin) => (bin === 0 || bin === bins - 1 ? 1 : 2)),
      );
    const magnitude = sqrt(maximum(power, EPSILON));
    return mode === "log" ? log(magnitude) : magnitude;
  }

  protected call(input: Tensor): Tensor {
    const { frameLength, frameStep, padding, dataFormat, expandDims: keepsAxes } = this.#settings;
    const layout = new AxisLayout(1, dataFormat);
    const rows = moveAxis(layout.check(cast(input, this.computeDtype)), layout.channelAxis, 1);
    const [batch, channels, samples] = sizesOf(rows);
    const flat = this.#measure(
      this.#kernels.map((kernel) =>
        conv1d(reshape(rows, [-1, samples, 1]), kernel, frameStep ?? frameLength >> 1, toPadding(padding)),
      ),
    );
    const [, frames, bins] = sizesOf(flat);
    const values = reshape(flat, [batch, channels, frames, bins]);
    if (keepsAxes) return layout.channelsFirst ? values : moveAxis(values, 1, -1);
    const joined = reshape(moveAxis(values, 1, 2), [batch, frames, knownSize(rows, 1) * (bins as number)]);
    return layout.channelsFirst ? moveAxis(joined, 1, 2) : joined;
  }
}
