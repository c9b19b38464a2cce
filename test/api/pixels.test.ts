import * as tf from "tensorloom";
import { expect, test } from "vitest";

const picture = { width: 2, height: 1, data: Uint8ClampedArray.of(1, 2, 3, 4, 5, 6, 7, 8) };

test("fromPixels keeps the first channels", () => {
  expect(tf.browser.fromPixels(picture).arraySync()).toEqual([
    [
      [1, 2, 3],
      [5, 6, 7],
    ],
  ]);
  expect(tf.browser.fromPixels(picture, 1).dataSync()).toEqual(Int32Array.of(1, 5));
});

test("toPixels scales floats, repeats grey and adds alpha", async () => {
  expect([...(await tf.browser.toPixels([[0.2, 1]]))]).toEqual([51, 51, 51, 255, 255, 255, 255, 255]);
  expect(await tf.browser.toPixels(tf.browser.fromPixels(picture, 4))).toEqual(picture.data);
});

test("what is no picture is refused", async () => {
  expect(() => tf.browser.fromPixels({ ...picture, height: 2 })).toThrow("8 bytes are not the RGBA data of 2 by 2");
  expect(() => tf.browser.fromPixels(null as never)).toThrow("takes an image");
  expect(() => tf.browser.fromPixels(picture, 5 as never)).toThrow("from 1 to 4");
  await expect(tf.browser.toPixels([[2]])).rejects.toThrow("from 0 to 1, but one is 2");
  await expect(tf.browser.toPixels(tf.zeros([1, 1, 2]))).rejects.toThrow("1, 3 or 4 channels");
});

test("tf.io has the image codecs", () => {
  const image = tf.tensor([[[1, 2, 3]]], { dtype: "uint8" });
  expect(tf.io.decodeImage(tf.io.encodePng(image)).arraySync()).toEqual([[[1, 2, 3]]]);
});
