import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { testRecordedCalls } from "../fixtures/media/replay.ts";
import { expectClose, expectStatus } from "../support/expect.ts";
import { seededTensor } from "../support/random.ts";

testRecordedCalls("signal", tf.signal);

test("inverseStft undoes stft wherever frames overlap in full", () => {
  const signal = seededTensor([400], 1);
  const windowFn = tf.signal.inverseStftWindowFn(16);

  const restored = tf.signal.inverseStft(tf.signal.stft(signal, 40, 16), 40, 16, { windowFn });

  expectClose(restored.dataSync().slice(40, 350), signal.dataSync().slice(40, 350), { atol: 1e-5 });
});

test("a gradient flows through frames, counting how often each sample is used", () => {
  const signal = seededTensor([7], 1);
  const tape = new tf.GradientTape();
  const summed = tape.record(() => {
    tape.watch(signal);
    return tf.signal.overlapAndAdd(tf.signal.frame(signal, 3, 2), 1);
  });

  expectClose(tf.convertToTensor(tape.gradient([summed], [signal])[0]!), [1, 1, 2, 1, 2, 1, 1]);
});

test("a WAV file keeps its rate, and its samples to 16 bits", () => {
  const sound = seededTensor([50, 2], 1);

  const { audio, sampleRate } = tf.audio.decodeWav(tf.audio.encodeWav(sound, 22050));

  expect(sampleRate.item()).toBe(22050);
  expectClose(audio, sound, { atol: 2 ** -15 });
});

test("bad sizes are refused by name", () => {
  expectStatus(() => tf.signal.frame([1, 2], 2, 0), "INVALID_ARGUMENT", /frameStep/);
  expectStatus(() => tf.signal.hannWindow(-1), "INVALID_ARGUMENT", /windowLength/);
  expectStatus(() => tf.signal.linearToMelWeightMatrix({ upperEdgeHertz: 5000 }), "INVALID_ARGUMENT", /edges/);
});
