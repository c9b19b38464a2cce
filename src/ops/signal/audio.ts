// WAV files, and the features that speech models read.

import { matmul } from "../../compiler/builders.ts";
import { splitParts } from "../../compiler/complex.ts";
import { constant, type Value, zeros } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import { allocate } from "../../core/dtypes.ts";
import { fromNumbers, fromStrings, scalarOf, stringsOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { type Shape, sizeOf, UNKNOWN, withRank } from "../../core/shape.ts";
import { decodeWav, encodeWav } from "../../formats/wav.ts";
import { defineOp } from "../define.ts";
import { knownScalar } from "../inference.ts";
import { binCount } from "./fft-kernel.ts";
import { powerOfTwoAtLeast, realTransform, resizeAxis } from "./fourier.ts";
import { hertzPerBin, melWeights } from "./mel.ts";

export const DecodeWav = defineOp("DecodeWav", {
  inputs: { contents: "string" },
  outputs: { audio: "float32", sample_rate: "int32" },
  attrs: { desired_channels: attr.int(-1), desired_samples: attr.int(-1) },
  shape({ contents }, { desired_channels, desired_samples }) {
    withRank(contents.shape, 0, "contents");
    if (desired_channels < -1 || desired_samples < -1) {
      throw invalidArgument(
        `desired_channels and desired_samples must be -1 or more, but are ${desired_channels} and ${desired_samples}.`,
      );
    }
    return { audio: [desired_samples, desired_channels], sample_rate: [] };
  },
  kernel({ contents }, { desired_channels, desired_samples }) {
    const { samples, channels, sampleRate } = decodeWav(stringsOf(contents)[0]);
    const frames = samples.length / channels;
    const length = desired_samples === -1 ? frames : desired_samples;
    const width = desired_channels === -1 ? channels : desired_channels;
    // Missing samples are silent, and missing channels repeat the last one.
    const audio = allocate("float32", length * width);
    for (let frame = 0; frame < Math.min(frames, length); frame++) {
      for (let i = 0; i < width; i++) audio[frame * width + i] = samples[frame * channels + Math.min(i, channels - 1)];
    }
    return {
      audio: fromNumbers("float32", [length, width], audio),
      sample_rate: fromNumbers("int32", [], [sampleRate]),
    };
  },
});

export const EncodeWav = defineOp("EncodeWav", {
  inputs: { audio: "float32", sample_rate: "int32" },
  outputs: { contents: "string" },
  attrs: {},
  shape({ audio, sample_rate }) {
    withRank(audio.shape, 2, "audio");
    withRank(sample_rate.shape, 0, "sample_rate");
    return [];
  },
  kernel({ audio, sample_rate }) {
    const samples = audio.storage as Float32Array;
    return fromStrings([], [encodeWav({ samples, channels: audio.dims[1], sampleRate: scalarOf(sample_rate) })]);
  },
});

function table(shape: Shape, valueAt: (position: number) => number): Value {
  const values = allocate("float32", sizeOf(shape)).map((_, position) => valueAt(position));
  return constant(fromNumbers("float32", shape, values));
}

export const AudioSpectrogram = defineOp("AudioSpectrogram", {
  inputs: { input: "float32" },
  outputs: { spectrogram: "float32" },
  attrs: { window_size: attr.int(), stride: attr.int(), magnitude_squared: attr.bool(false) },
  shape({ input }, { window_size, stride }) {
    const [length, channels] = withRank(input.shape, 2, "input");
    if (window_size < 2 || stride < 1) {
      throw invalidArgument(`window_size must be at least 2 and stride 1, but they are ${window_size} and ${stride}.`);
    }
    const frames = length === UNKNOWN ? UNKNOWN : Math.max(Math.floor((length - window_size) / stride) + 1, 0);
    return [channels, frames, binCount(powerOfTwoAtLeast(window_size))];
  },
  lower({ input }, { window_size, stride, magnitude_squared }, { shapes }) {
    if (shapes.includes(0)) return zeros("float32", shapes);
    const strides = [1, stride * shapes[0], shapes[0]];
    const frames = input.view({ shape: shapes.with(2, window_size), strides, offset: 0 });
    const hann = table([window_size], (i) => Math.sin((Math.PI * i) / window_size) ** 2);
    const { real, imag } = splitParts(realTransform(resizeAxis(frames.mul(hann), 2, powerOfTwoAtLeast(window_size))));
    const power = real.square().add(imag.square());
    return magnitude_squared ? power : power.sqrt();
  },
});

/** Keeps the logarithm of a silent band finite. */
const LEAST_BAND_ENERGY = 1e-12;

export const Mfcc = defineOp("Mfcc", {
  inputs: { spectrogram: "float32", sample_rate: "int32" },
  outputs: { output: "float32" },
  attrs: {
    upper_frequency_limit: attr.float(4000),
    lower_frequency_limit: attr.float(20),
    filterbank_channel_count: attr.int(40),
    dct_coefficient_count: attr.int(13),
  },
  shape({ spectrogram, sample_rate }, attrs) {
    const { lower_frequency_limit: lower, upper_frequency_limit: upper } = attrs;
    const { filterbank_channel_count: bands, dct_coefficient_count: coefficients } = attrs;
    const [channels, frames, bins] = withRank(spectrogram.shape, 3, "spectrogram");
    const rate = knownScalar(sample_rate, "sample_rate");
    if (bins === 0 || bins === 1) throw invalidArgument(`spectrogram must have at least 2 bins, but has ${bins}.`);
    if (rate !== undefined && rate <= 0) throw invalidArgument(`sample_rate must be positive, but is ${rate}.`);
    if (!(lower >= 0 && upper > lower)) {
      throw invalidArgument(`the frequency limits must rise from 0 or more, but are ${lower} and ${upper}.`);
    }
    if (coefficients < 1 || coefficients > bands) {
      throw invalidArgument(
        `dct_coefficient_count must be from 1 to filterbank_channel_count, ${bands}, but is ${coefficients}.`,
      );
    }
    return [channels, frames, coefficients];
  },
  constantInputs: ["sample_rate"],
  lower({ spectrogram, sample_rate }, attrs) {
    const { lower_frequency_limit: lowerHertz, upper_frequency_limit: upperHertz } = attrs;
    const { filterbank_channel_count: bands, dct_coefficient_count: coefficients } = attrs;
    const layout = { bins: spectrogram.shape[2], bands, sampleRate: scalarOf(sample_rate), lowerHertz, upperHertz };
    if (upperHertz / hertzPerBin(layout) >= layout.bins) {
      throw invalidArgument(`upper_frequency_limit ${upperHertz} is above half of sample_rate ${layout.sampleRate}.`);
    }
    const weights = melWeights(layout, Math.floor(1.5 + lowerHertz / hertzPerBin(layout)));
    const energies = matmul(spectrogram.sqrt(), constant(fromNumbers("float32", [layout.bins, bands], weights)));
    const cosines = table([bands, coefficients], (i) => {
      const [band, coefficient] = [Math.floor(i / coefficients), i % coefficients];
      return Math.sqrt(2 / bands) * Math.cos((Math.PI * coefficient * (band + 0.5)) / bands);
    });
    return matmul(energies.max(LEAST_BAND_ENERGY).log(), cosines);
  },
});
