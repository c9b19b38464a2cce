import { checkOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import { DecodeWav, EncodeWav } from "../../ops/signal/audio.ts";
import type { TensorLike } from "../types.ts";

export interface DecodeWavOptions {
  /** Drops the channels beyond this many, or repeats the last one to reach this many. */
  readonly desiredChannels?: number;
  /** Cuts the sound to this length, or pads it with silence. */
  readonly desiredSamples?: number;
}

/** A 16-bit PCM WAV file as `[samples, channels]`, from -1 to 1. */
export function decodeWav(
  contents: TensorLike<"string">,
  options: DecodeWavOptions = {},
): { audio: Tensor<"float32">; sampleRate: Tensor<"int32"> } {
  const { desiredChannels, desiredSamples } = checkOptions("audio.decodeWav", options, [
    "desiredChannels",
    "desiredSamples",
  ]);
  const results = DecodeWav({ contents }, { desired_channels: desiredChannels, desired_samples: desiredSamples });
  return { audio: results.audio as Tensor<"float32">, sampleRate: results.sample_rate as Tensor<"int32"> };
}

/** A 16-bit PCM WAV file of `[samples, channels]`. Values beyond -1 and 1 are clipped. */
export function encodeWav(audio: TensorLike<"float32">, sampleRate: TensorLike<"int32">): Tensor<"string"> {
  return EncodeWav({ audio, sample_rate: sampleRate }) as Tensor<"string">;
}
