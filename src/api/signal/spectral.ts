// The short-time Fourier transform, and the mel scale.

import type { ComplexDType, FloatDType } from "../../core/dtypes.ts";
import { fromNumbers } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import { indicesUpTo } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { div, mul, reshape, sum } from "../../ops/compose.ts";
import { GatherV2 } from "../../ops/indexing/gather.ts";
import { powerOfTwoAtLeast } from "../../ops/signal/fourier.ts";
import { melWeights } from "../../ops/signal/mel.ts";
import { cast } from "../math/cast.ts";
import type { ComplexDTypeOf, PartDType } from "../math/complex.ts";
import { rsqrt } from "../math/elementary.ts";
import { operand } from "../math/operands.ts";
import type { TensorLike } from "../types.ts";
import { checkPositive, fitAxis, sizeAlong } from "./axes.ts";
import { dct } from "./dct.ts";
import { irfft, rfft } from "./fft.ts";
import { frame, overlapAndAdd } from "./frames.ts";
import { hannWindow, type WindowFunction, type WindowOptions } from "./windows.ts";

export interface InverseStftOptions {
  /** By default the least power of two that holds a frame. */
  readonly fftLength?: number;
  /** `hannWindow` by default; `null` for no window. */
  readonly windowFn?: WindowFunction | null;
}

export interface StftOptions extends InverseStftOptions {
  /** Keeps the frames that run past the end, filled out with zeros. */
  readonly padEnd?: boolean;
}

function windowed(frames: Tensor, frameLength: number, windowFn: WindowFunction | null = hannWindow): Tensor {
  return windowFn ? mul(frames, windowFn(frameLength, { dtype: frames.dtype as FloatDType })) : frames;
}

/** The spectrum of each frame of `[...batch, samples]`, as `[...batch, frames, fftLength / 2 + 1]`. */
export function stft<D extends "float32" | "float64" = "float32">(
  signals: TensorLike<D>,
  frameLength: number,
  frameStep: number,
  options: StftOptions = {},
): Tensor<ComplexDTypeOf<D>> {
  const {
    fftLength = powerOfTwoAtLeast(frameLength),
    windowFn,
    padEnd,
  } = checkOptions("signal.stft", options, ["padEnd", "fftLength", "windowFn"]);
  const frames = windowed(frame(signals, frameLength, frameStep, { padEnd }), frameLength, windowFn);
  return rfft(frames as Tensor<D>, { fftLength: [fftLength] });
}

/** A signal from the spectra of its frames. To undo `stft` exactly, take `windowFn` from `inverseStftWindowFn`. */
export function inverseStft<D extends ComplexDType = "complex64">(
  stfts: TensorLike<D>,
  frameLength: number,
  frameStep: number,
  options: InverseStftOptions = {},
): Tensor<PartDType<D>> {
  const { fftLength = powerOfTwoAtLeast(frameLength), windowFn } = checkOptions("signal.inverseStft", options, [
    "fftLength",
    "windowFn",
  ]);
  checkPositive("inverseStft", { frameLength, frameStep, fftLength });
  const frames = fitAxis(irfft(stfts, { fftLength: [fftLength] }), -1, frameLength);
  return overlapAndAdd(windowed(frames, frameLength, windowFn), frameStep) as Tensor as Tensor<PartDType<D>>;
}

export interface InverseStftWindowOptions {
  /** The window that `stft` used; `hannWindow` by default. */
  readonly forwardWindowFn?: WindowFunction;
}

/** The window with which `inverseStft` gives back the signal, wherever frames overlap in full. */
export function inverseStftWindowFn(frameStep: number, options: InverseStftWindowOptions = {}): WindowFunction {
  const { forwardWindowFn = hannWindow } = checkOptions("signal.inverseStftWindowFn", options, ["forwardWindowFn"]);
  checkPositive("inverseStftWindowFn", { frameStep });
  return (frameLength, options) => {
    const window = forwardWindowFn(frameLength, options);
    const squares = fitAxis(mul(window, window), 0, Math.ceil(frameLength / frameStep) * frameStep);
    const totals = sum(reshape(squares, [-1, frameStep]), 0);
    return div(
      window,
      GatherV2({ params: totals, indices: indicesUpTo(frameLength).map((i) => i % frameStep), axis: 0 }),
    );
  };
}

export interface MelOptions<D extends FloatDType = "float32"> extends WindowOptions<D> {
  /** 20 by default. */
  readonly numMelBins?: number;
  /** `fftLength / 2 + 1`; 129 by default. */
  readonly numSpectrogramBins?: number;
  /** 8000 by default. */
  readonly sampleRate?: number;
  /** 125 by default. */
  readonly lowerEdgeHertz?: number;
  /** 3800 by default. */
  readonly upperEdgeHertz?: number;
}

/** The `[numSpectrogramBins, numMelBins]` matrix by which to multiply a spectrogram to bring it to the mel scale. */
export function linearToMelWeightMatrix<D extends FloatDType = "float32">(options: MelOptions<D> = {}): Tensor<D> {
  checkOptions("signal.linearToMelWeightMatrix", options, [
    "numMelBins",
    "numSpectrogramBins",
    "sampleRate",
    "lowerEdgeHertz",
    "upperEdgeHertz",
    "dtype",
  ]);
  const { numMelBins = 20, numSpectrogramBins = 129, sampleRate = 8000, dtype = "float32" as D } = options;
  const { lowerEdgeHertz: lowerHertz = 125, upperEdgeHertz: upperHertz = 3800 } = options;
  checkPositive("linearToMelWeightMatrix", { numMelBins, numSpectrogramBins });
  if (!(lowerHertz >= 0 && lowerHertz < upperHertz && upperHertz <= sampleRate / 2)) {
    throw invalidArgument(
      `linearToMelWeightMatrix: the edges must rise within [0, ${sampleRate / 2}], but are ${lowerHertz} and ${upperHertz}.`,
    );
  }
  const weights = melWeights({ bins: numSpectrogramBins, bands: numMelBins, sampleRate, lowerHertz, upperHertz }, 1);
  return fromNumbers(dtype, [numSpectrogramBins, numMelBins], weights);
}

/** Mel-frequency cepstral coefficients over the last axis, scaled as in HTK. Speech models keep the first few. */
export function mfccsFromLogMelSpectrograms<D extends "float32" | "float64" = "float32">(
  logMelSpectrograms: TensorLike<D>,
): Tensor<D> {
  const input = operand(logMelSpectrograms);
  return mul(dct(input), rsqrt(cast(mul(sizeAlong(input, -1), 2), input.dtype))) as Tensor<D>;
}
