// WAV files of 16-bit PCM, the only kind that TensorFlow reads and writes.

import { invalidArgument } from "../core/errors.ts";
import { encodeText } from "../core/text.ts";
import { viewOf } from "./data-view.ts";

export interface Sound {
  /** From -1 to 1, with the channels interleaved. */
  readonly samples: Float32Array;
  readonly channels: number;
  readonly sampleRate: number;
}

const PCM = 1;
const SAMPLE_BYTES = 2;
const FULL_SCALE = 2 ** 15;
const CHUNK_HEADER_BYTES = 8;
const FORMAT_BYTES = 16;
const HEADER_BYTES = 44;

const tagAt = (bytes: Uint8Array, offset: number): string => String.fromCharCode(...bytes.subarray(offset, offset + 4));

/** The body of the first chunk with this tag. */
function findChunk(bytes: Uint8Array, tag: string): DataView {
  for (let offset = 12; offset + CHUNK_HEADER_BYTES <= bytes.length; ) {
    const [start, size] = [offset + CHUNK_HEADER_BYTES, viewOf(bytes).getUint32(offset + 4, true)];
    if (start + size > bytes.length) {
      throw invalidArgument(
        `the WAV file is cut short: a chunk needs ${size} bytes, but ${bytes.length - start} remain.`,
      );
    }
    if (tagAt(bytes, offset) === tag) return viewOf(bytes.subarray(start, start + size));
    offset = start + size + (size % 2);
  }
  throw invalidArgument(`the WAV file has no "${tag}" chunk.`);
}

export function decodeWav(bytes: Uint8Array): Sound {
  if (tagAt(bytes, 0) !== "RIFF" || tagAt(bytes, 8) !== "WAVE") {
    throw invalidArgument("the data is not a WAV file: it does not start with RIFF and WAVE.");
  }
  const format = findChunk(bytes, "fmt ");
  if (format.byteLength < FORMAT_BYTES) throw invalidArgument("the WAV file's format chunk is too short.");
  const [encoding, channels, frameBytes, bits] = [0, 2, 12, 14].map((offset) => format.getUint16(offset, true));
  if (encoding !== PCM || bits !== 8 * SAMPLE_BYTES) {
    throw invalidArgument(
      `a WAV file must be 16-bit PCM (format 1), but this one has ${bits} bits in format ${encoding}.`,
    );
  }
  if (channels === 0 || frameBytes !== channels * SAMPLE_BYTES) {
    throw invalidArgument(`the WAV file is damaged: it has frames of ${frameBytes} bytes for ${channels} channels.`);
  }
  const data = findChunk(bytes, "data");
  const samples = new Float32Array(Math.floor(data.byteLength / frameBytes) * channels);
  for (let i = 0; i < samples.length; i++) samples[i] = data.getInt16(i * SAMPLE_BYTES, true) / FULL_SCALE;
  return { samples, channels, sampleRate: format.getUint32(4, true) };
}

export function encodeWav({ samples, channels, sampleRate }: Sound): Uint8Array {
  if (sampleRate <= 0) throw invalidArgument(`the sample rate must be positive, but is ${sampleRate}.`);
  const frameBytes = channels * SAMPLE_BYTES;
  if (channels === 0 || frameBytes > 0xffff) throw invalidArgument(`a WAV file cannot have ${channels} channels.`);
  const size = HEADER_BYTES + samples.length * SAMPLE_BYTES;
  if (size >= 2 ** 32) throw invalidArgument(`a WAV file cannot hold ${samples.length} samples.`);

  const bytes = new Uint8Array(size);
  const view = viewOf(bytes);
  bytes.set(encodeText("RIFF"), 0);
  view.setUint32(4, size - CHUNK_HEADER_BYTES, true);
  bytes.set(encodeText("WAVEfmt "), 8);
  view.setUint32(16, FORMAT_BYTES, true);
  view.setUint16(20, PCM, true);
  view.setUint16(22, channels, true);
  view.setUint32(24, sampleRate, true);
  view.setUint32(28, sampleRate * frameBytes, true);
  view.setUint16(32, frameBytes, true);
  view.setUint16(34, 8 * SAMPLE_BYTES, true);
  bytes.set(encodeText("data"), 36);
  view.setUint32(40, size - HEADER_BYTES, true);
  for (let i = 0; i < samples.length; i++) {
    const level = Math.sign(samples[i]) * Math.round(Math.abs(samples[i]) * FULL_SCALE);
    view.setInt16(HEADER_BYTES + i * SAMPLE_BYTES, Math.min(Math.max(level, -FULL_SCALE), FULL_SCALE - 1), true);
  }
  return bytes;
}
