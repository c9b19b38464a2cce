import fc from "fast-check";
import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectClose, expectStatus } from "../support/expect.ts";
import { testEveryMode } from "../support/modes.ts";
import { seededTensor } from "../support/random.ts";

const ints = (...values: number[]): tf.Tensor => tf.tensor(values, { dtype: "int32" });
const side = fc.integer({ min: 15, max: 55 }).map((half) => 2 * half + 1);
const sides = fc.tuple(side, side, side, side);
const quickly = { seed: 1, numRuns: 2 };
const CHANNELS = 3;

/** One image resized with its corners aligned, pixel by pixel. */
function naiveBilinear(image: tf.Tensor<"float32">, newHeight: number, newWidth: number): Float32Array {
  const [, height, width] = image.shape;
  const data = image.dataSync();
  return new Float32Array(newHeight * newWidth * CHANNELS).map((_, i) => {
    const y = (Math.floor(i / CHANNELS / newWidth) * (height - 1)) / (newHeight - 1);
    const x = ((Math.floor(i / CHANNELS) % newWidth) * (width - 1)) / (newWidth - 1);
    const at = (row: number, column: number): number => data[(row * width + column) * CHANNELS + (i % CHANNELS)];
    const along = (row: number): number => at(row, Math.floor(x)) * (1 - (x % 1)) + at(row, Math.ceil(x)) * (x % 1);
    return along(Math.floor(y)) * (1 - (y % 1)) + along(Math.ceil(y)) * (y % 1);
  });
}

function dot(a: tf.Tensor, b: tf.Tensor): number {
  const [left, right] = [a.dataSync(), b.dataSync()] as Float32Array[];
  return left.reduce((sum, x, i) => sum + x * right[i], 0);
}

testEveryMode("ResizeBilinear matches a naive loop", (run) => {
  fc.assert(
    fc.property(sides, ([height, width, newHeight, newWidth]) => {
      const image = seededTensor([1, height, width, CHANNELS], height);
      const resize = (x: tf.Tensor): tf.Tensor =>
        tf.execute("ResizeBilinear", [x, ints(newHeight, newWidth)], { align_corners: true })[0];
      expectClose(run(resize, image), naiveBilinear(image, newHeight, newWidth), { atol: 1e-4 });
    }),
    quickly,
  );
});

testEveryMode("a crop of the whole image is a bilinear resize", (run) => {
  const image = seededTensor([1, 65, 33, CHANNELS], 1);
  const crop = (x: tf.Tensor): tf.Tensor =>
    tf.execute("CropAndResize", [x, tf.tensor([[0, 0, 1, 1]]), ints(0), ints(33, 129)], {})[0];

  expectClose(run(crop, image), naiveBilinear(image, 33, 129), { atol: 1e-5 });
});

const linearOps: Record<string, (size: tf.Tensor) => tf.Tensor[]> = {
  ResizeBilinear: (size) => [size],
  ResizeBicubic: (size) => [size],
  ResizeNearestNeighbor: (size) => [size],
  ScaleAndTranslate: (size) => [size, tf.tensor([0.7, 1.3]), tf.tensor([2, -3])],
  CropAndResize: (size) => [tf.tensor([[0.1, -0.1, 0.9, 0.8]]), ints(0), size],
};

for (const [op, otherInputs] of Object.entries(linearOps)) {
  testEveryMode(`the gradient of ${op} is its transpose`, (run) => {
    const [image, upstream] = [seededTensor([1, 71, 53, CHANNELS], 1), seededTensor([1, 45, 77, CHANNELS], 2)];
    const both = (x: tf.Tensor): tf.Tensor[] => {
      const tape = new tf.GradientTape();
      const y = tape.record(() => {
        tape.watch(x);
        return tf.execute(op, [x, ...otherInputs(ints(45, 77))], {})[0];
      });
      return [y, tape.gradient([y], [x], { outputGradients: [upstream] })[0] as tf.Tensor];
    };

    const [resized, gradient] = run(both, image);

    expect(dot(image, gradient)).toBeCloseTo(dot(resized, upstream), 3);
  });
}

testEveryMode("HSVToRGB undoes RGBToHSV", (run) => {
  const image = seededTensor([67, 59, CHANNELS], 1, { low: 0 });
  const roundTrip = (x: tf.Tensor): tf.Tensor => tf.execute("HSVToRGB", tf.execute("RGBToHSV", [x], {}), {})[0];

  expectClose(run(roundTrip, image), image, { atol: 1e-5 });
});

testEveryMode("a transform that swaps x and y transposes the image", (run) => {
  const image = seededTensor([1, 67, 59, 1], 1);
  const data = image.dataSync();
  const inputs = [tf.tensor([[0, 1, 0, 1, 0, 0, 0, 0]]), ints(59, 67), tf.tensor(0)];
  const swap = (x: tf.Tensor): tf.Tensor =>
    tf.execute("ImageProjectiveTransformV3", [x, ...inputs], { interpolation: "BILINEAR" })[0];

  expectClose(
    run(swap, image),
    data.map((_, i) => data[(i % 67) * 59 + Math.floor(i / 67)]),
  );
});

test("ResizeBilinear keeps a flat image exactly flat", () => {
  const white = tf.tensor(new Array(35).fill(255), { shape: [1, 5, 7, 1], dtype: "uint8" });

  const [resized] = tf.execute("ResizeBilinear", [white, ints(13, 11)], { half_pixel_centers: true });

  expect(new Set(resized.dataSync() as Float32Array)).toEqual(new Set([255]));
});

test("a resize of images of unknown rank knows its rank, height and width", () => {
  const shapes: unknown[] = [];
  const note = (x: tf.Tensor): number => shapes.push(tf.execute("ResizeArea", [x, ints(4, 5)], {})[0].staticShape);

  tf.function(note, { inputSignature: [new tf.TensorSpec(null, "float32")] })(seededTensor([1, 2, 2, 1], 1));

  expect(shapes).toEqual([[-1, 4, 5, -1]]);
});

test("a resize to more pixels than a tensor can hold is refused", () => {
  const resize = () => tf.execute("ResizeBicubic", [seededTensor([1, 2, 2, 1], 1), ints(1e6, 1e6)], {});

  expectStatus(resize, "RESOURCE_EXHAUSTED");
});

test("each pass of a resize is one kernel that blends rows as it gathers them", () => {
  const images = tf.ones([2, 20, 30, 3]);
  tf.profiler.start();
  tf.execute("ResizeBilinear", [images, [33, 41]]);
  const table = tf.profiler.stop().table();

  expect(table.match(/gather \d+ rows of \d+:?/g)?.sort()).toEqual([
    "gather 1640 rows of 3:",
    "gather 66 rows of 123:",
  ]);
});
