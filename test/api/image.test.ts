import crc from "crc-32";
import { describe, expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { testRecordedCalls } from "../fixtures/media/replay.ts";
import { expectClose, expectStatus } from "../support/expect.ts";
import { seededNumbers } from "../support/random.ts";

testRecordedCalls("image", tf.image);

const noise = (shape: number[]): tf.Tensor<"uint8"> => {
  const count = shape.reduce((a, b) => a * b);
  return tf.tensor(Uint8Array.from(seededNumbers(count, 1, 0, 256)), { shape, dtype: "uint8" });
};
const bytesOf = async (file: tf.Tensor<"string">): Promise<Uint8Array> => (await file.bytes())[0];

describe("image files", () => {
  const ramp = tf.tensor(
    Uint8Array.from({ length: 16 * 24 * 3 }, (_, i) => 40 * (i % 3) + (Math.floor(i / 3) % 24) * 5),
    { shape: [16, 24, 3], dtype: "uint8" },
  );

  test.each([1, 2, 3, 4])("a PNG of %i channels keeps every sample", (channels) => {
    const image = noise([5, 7, channels]);
    const wide = tf.image.convertImageDtype(image, "uint16");

    expectClose(tf.image.decodePng(tf.image.encodePng(image)), image);
    expectClose(tf.image.decodePng(tf.image.encodePng(wide, { compression: 9 }), { dtype: "uint16" }), wide);
  });

  test("a JPEG keeps a smooth image within a few levels", async () => {
    const bytes = await bytesOf(tf.image.encodeJpeg(ramp));

    expect(tf.image.extractJpegShape(bytes).arraySync()).toEqual([16, 24, 3]);
    expectClose(tf.image.decodeJpeg(bytes), ramp, { atol: 3 });
    expectClose(tf.image.decodeAndCropJpeg(bytes, [1, 2, 3, 4]), tf.image.cropToBoundingBox(ramp, 1, 2, 3, 4), {
      atol: 3,
    });
  });

  test("stray bytes in a JPEG's header are ignored, and a cut file is recovered only on request", async () => {
    const bytes = await bytesOf(tf.image.encodeJpeg(ramp));
    // The JFIF segment ends at byte 20.
    const stray = Uint8Array.from([...bytes.subarray(0, 20), 1, 0xff, 0, 2, ...bytes.subarray(20)]);
    const recover = (file: Uint8Array) => tf.execute("DecodeJpeg", [file], { try_recover_truncated: true })[0];

    expectClose(tf.image.decodeJpeg(stray), ramp, { atol: 3 });
    expectClose(recover(bytes), ramp, { atol: 3 });
    const cut = bytes.subarray(0, -20);
    expect(recover(cut).shape).toEqual(ramp.shape);
    expectStatus(() => tf.image.decodeJpeg(cut), "INVALID_ARGUMENT", /cut short/);
    expectStatus(() => tf.execute("DecodeJpeg", [cut], { acceptable_fraction: 0.5 }), "UNIMPLEMENTED", /fraction/);
  });

  test("a decoded image of unknown rank can be resized in a function", () => {
    const load = tf.function((file: tf.Tensor<"string">) => tf.image.resize(tf.image.decodeImage(file), [4, 5]));

    expectClose(load(tf.image.encodePng(ramp)), tf.image.resize(ramp, [4, 5]));
  });

  test("every cut of a file is refused, and a whole one decodes afterwards", async () => {
    for (const file of [tf.image.encodePng(ramp), tf.image.encodeJpeg(ramp)]) {
      const bytes = await bytesOf(file);
      for (let length = 0; length < bytes.length - 4; length += 23) {
        expectStatus(() => tf.image.decodeImage(bytes.subarray(0, length)), "INVALID_ARGUMENT");
      }
      expectClose(tf.image.decodeImage(bytes), ramp, { atol: 3 });
    }
  });

  test("a GIF whose codes would refer to themselves is refused", () => {
    const screen = [...new TextEncoder().encode("GIF89a"), 4, 0, 4, 0, 0x80, 0, 0, 0, 0, 0, 255, 255, 255];
    // The three-bit codes 4, 6, 6, 6: a reset, and then three times the entry that comes next.
    const frame = [0x2c, 0, 0, 0, 0, 4, 0, 4, 0, 0, 2, 2, 0b10110100, 0b1101, 0];

    expectStatus(
      () => tf.image.decodeGif(Uint8Array.of(...screen, ...frame, 0x3b)),
      "INVALID_ARGUMENT",
      /undefined code 6/,
    );
  });

  test("a header that claims a huge image is refused", async () => {
    const png = await bytesOf(tf.image.encodePng(ramp));
    const withWidth = (width: number): Uint8Array => {
      new DataView(png.buffer).setUint32(16, width);
      new DataView(png.buffer).setInt32(29, crc.buf(png.subarray(12, 29)));
      return png;
    };

    expectStatus(() => tf.image.decodePng(withWidth(2 ** 30)), "INVALID_ARGUMENT", /16 x 1073741824 x 3/);
    expectStatus(() => tf.image.decodePng(withWidth(2 ** 22)), "INVALID_ARGUMENT", /cannot hold/);
  });
});

test("random flips treat the images of a batch separately", () => {
  const batch = tf.tensor(Array.from({ length: 40 }, () => [[[1], [2]]]));

  const rows = (tf.image.randomFlipLeftRight(batch, { seed: 1 }).arraySync() as number[][]).map(String);

  expect(new Set(rows)).toEqual(new Set(["1,2", "2,1"]));
});

test("randomCrop reaches every place and no other", () => {
  const crops = Array.from({ length: 40 }, () =>
    String(tf.image.randomCrop([1, 2, 3, 4], [2], { seed: 1 }).arraySync()),
  );

  expect(new Set(crops)).toEqual(new Set(["1,2", "2,3", "3,4"]));
  expectStatus(() => tf.image.randomCrop([1, 2], [3]), "INVALID_ARGUMENT");
});

test("randomBrightness adds one delta within its bound", () => {
  const [dark, light] = tf.image.randomBrightness([[[0], [0.5]]], 0.1, { seed: 1 }).dataSync();

  expect(Math.abs(dark)).toBeGreaterThan(0);
  expect(Math.abs(dark)).toBeLessThanOrEqual(0.1);
  expect(light - dark).toBeCloseTo(0.5);
});

test("the other suppressions name their results", () => {
  // The first two boxes have an intersection over union of 0.5.
  const boxes = [
    [0, 0, 1, 1],
    [0, 0, 1, 0.5],
    [2, 2, 3, 3],
  ];
  const scores = [0.9, 0.8, 0.1];

  const soft = tf.image.nonMaxSuppressionWithScores(boxes, scores, 3, { softNmsSigma: 0.5 });
  const padded = tf.image.nonMaxSuppressionPadded(boxes, scores, 3, { iouThreshold: 0.4, padToMaxOutputSize: true });
  const combined = tf.image.combinedNonMaxSuppression(
    [boxes.map((box) => [box])],
    [scores.map((score) => [score])],
    3,
    3,
    { iouThreshold: 0.4 },
  );

  expectClose(soft.selectedScores, [0.9, 0.8 * Math.exp(-0.25), 0.1]);
  expect([padded.selectedIndices.arraySync(), padded.numValid.item()]).toEqual([[0, 2, 0], 2]);
  expectClose(combined.nmsedScores, [0.9, 0.1, 0]);
});

test("images of the wrong rank, and boxes outside them, are refused", () => {
  expectStatus(() => tf.image.resize([[1]], [2, 2]), "INVALID_ARGUMENT", /rank 3 or 4/);
  expectStatus(() => tf.image.cropToBoundingBox(noise([2, 2, 1]), 1, 0, 2, 2), "INVALID_ARGUMENT");
  expectStatus(() => tf.image.padToBoundingBox(noise([2, 2, 1]), 1, 0, 2, 2), "INVALID_ARGUMENT");
  expectStatus(() => tf.image.rgbToGrayscale(noise([2, 2, 1])), "INVALID_ARGUMENT", /must be 3/);
});
