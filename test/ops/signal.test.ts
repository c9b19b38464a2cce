import fc from "fast-check";
import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectClose, expectStatus } from "../support/expect.ts";
import { testEveryBackend, testEveryMode } from "../support/modes.ts";
import { seededNumbers, seededTensor } from "../support/random.ts";

const lengthOf = (length: number): tf.Tensor => tf.tensor([length], { dtype: "int32" });

/** One frequency of the transform of interleaved complex numbers, by its definition. */
function naiveBin(parts: Float32Array, bin: number): number[] {
  const length = parts.length / 2;
  let [real, imag] = [0, 0];
  for (let i = 0; i < length; i++) {
    const angle = (-2 * Math.PI * ((i * bin) % length)) / length;
    real += parts[2 * i] * Math.cos(angle) - parts[2 * i + 1] * Math.sin(angle);
    imag += parts[2 * i] * Math.sin(angle) + parts[2 * i + 1] * Math.cos(angle);
  }
  return [real, imag];
}

// Powers of two, products of odd primes, a prime and twice a prime.
for (const length of [2048, 8192, 899, 15015, 1021, 1006]) {
  testEveryMode(`FFT of length ${length} matches the definition`, (run) => {
    const parts = seededNumbers(2 * length, length);
    const input = tf.fromBytes(new Uint8Array(parts.buffer), { dtype: "complex64", shape: [length] });

    const spectrum = run((x) => tf.execute("FFT", [x], {})[0], input).dataSync() as Float32Array;

    for (const bin of [0, 1, 33, 500, length - 1]) {
      expectClose(spectrum.subarray(2 * bin, 2 * bin + 2), naiveBin(parts, bin), { atol: 1e-3 });
    }
  });
}

testEveryMode("IRFFT undoes RFFT at any length", (run) => {
  fc.assert(
    fc.property(fc.integer({ min: 1, max: 300 }), (length) => {
      const signal = seededTensor([3, length], length);
      const roundTrip = (x: tf.Tensor): tf.Tensor =>
        tf.execute("IRFFT", [tf.execute("RFFT", [x, lengthOf(length)], {})[0], lengthOf(length)], {})[0];
      expectClose(run(roundTrip, signal), signal, { atol: 1e-5 });
    }),
    { seed: 1, numRuns: 4 },
  );
});

test("the samples that RFFT crops off get a gradient of zero", () => {
  const signal = seededTensor([5], 1);
  const tape = new tf.GradientTape();
  const spectrum = tape.record(() => {
    tape.watch(signal);
    return tf.real(tf.execute("RFFT", [signal, lengthOf(2)], {})[0]);
  });

  // The two bins are x0 + x1 and x0 - x1.
  expectClose(tape.gradient([spectrum], [signal])[0] as tf.Tensor, [2, 0, 0, 0, 0]);
});

test("RFFT knows its last size from the length alone", () => {
  const inputSignature = [new tf.TensorSpec([null, null], "float32")];
  const shapes: unknown[] = [];

  tf.function((x: tf.Tensor) => shapes.push(tf.execute("RFFT", [x, lengthOf(6)], {})[0].staticShape), {
    inputSignature,
  })(seededTensor([2, 6], 1));

  expect(shapes).toEqual([[-1, 4]]);
});

test("a negative length is refused", () => {
  expectStatus(() => tf.execute("RFFT", [seededTensor([4], 1), lengthOf(-2)], {}), "INVALID_ARGUMENT", /fft_length/);
});

testEveryBackend("transforms of any length and batch match the definition, and their inverses undo them", () => {
  const lengths = fc.oneof(fc.integer({ min: 1, max: 130 }), fc.constantFrom(400, 512, 2310, 4096));
  const property = fc.property(lengths, fc.integer({ min: 1, max: 40 }), fc.boolean(), (length, rows, isWide) => {
    const [dtype, part, atol] = isWide
      ? (["complex128", "float64", 1e-11] as const)
      : (["complex64", "float32", 2e-4] as const);
    const parts = seededNumbers(2 * rows * length, length);
    const pairs = tf.tensor(parts, { shape: [rows, length, 2], dtype: part });
    const z = tf.bitcast(pairs, dtype);
    const attrs = { Treal: part, Tcomplex: dtype };

    const [spectrum] = tf.execute("FFT", [z]);
    const [half] = tf.execute("RFFT", [tf.cast(z, part), lengthOf(length)], attrs);

    const row = parts.subarray(2 * (rows - 1) * length);
    const bin = Math.floor(length / 3);
    const binOf = (x: tf.Tensor): Float32Array =>
      (x.dataSync() as Float32Array).subarray(2 * ((rows - 1) * x.shape[1] + bin)).subarray(0, 2);
    expectClose(binOf(spectrum), naiveBin(row, bin), { rtol: 0, atol });
    expectClose(
      binOf(half),
      naiveBin(
        row.map((x, i) => (i % 2 === 0 ? x : 0)),
        bin,
      ),
      { rtol: 0, atol },
    );
    expectClose(tf.execute("IFFT", [spectrum])[0], z, { rtol: 0, atol: atol / 20 });
    expectClose(tf.execute("IRFFT", [half, lengthOf(length)], attrs)[0], tf.cast(z, part), {
      rtol: 0,
      atol: atol / 20,
    });
  });
  fc.assert(property, { seed: 2, numRuns: 40 });
});
