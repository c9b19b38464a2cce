// TensorFlow's answers, from test/fixtures/media/files.py.

import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectClose, expectStatus } from "../support/expect.ts";

const file = readFileSync(new URL("../fixtures/media/files.json.gz", import.meta.url));
const { decoded, encoded } = JSON.parse(gunzipSync(file).toString());

const bytesOf = (text: string) => new Uint8Array(Buffer.from(text, "base64"));
const imageOf = ({ bytes, shape }: any) => tf.fromBytes(bytesOf(bytes), { dtype: "uint8", shape });
const EXACTLY = { atol: 0, rtol: 0 };

/** TensorFlow leaves the missing pixels of this one uninitialised. */
const ALWAYS_REFUSED = "GIF: cut short";
/** TensorFlow refuses this one, which lacks nothing. */
const ALWAYS_READ = "BMP: two bytes after the end";

for (const { name, contents, calls } of decoded) {
  test(`${name} is decoded or refused as in TensorFlow`, () => {
    for (const { op, attrs, image } of calls) {
      const decode = () => tf.execute(op, [bytesOf(contents)], attrs)[0];
      if (name === ALWAYS_READ && attrs.channels !== 1) expect(decode().shape.slice(0, 2)).toEqual([3, 5]);
      else if (!image || name === ALWAYS_REFUSED) expectStatus(decode, "INVALID_ARGUMENT");
      else if (name.includes("cut short")) {
        // TensorFlow fills what is missing with noise, so only the rows before the cut can agree.
        const [actual, expected] = [decode(), imageOf(image)].map((pixels) => tf.slice(pixels, ":15"));
        expectClose(actual, expected, EXACTLY);
      } else expectClose(decode(), imageOf(image), EXACTLY);
    }
  });
}

for (const { image, calls } of encoded) {
  test.each<any>(calls)(
    `EncodeJpeg writes TensorFlow's bytes for [${image.shape}] with $attrs`,
    async ({ attrs, contents }) => {
      const [file] = tf.execute("EncodeJpeg", [imageOf(image)], attrs);
      expect(await file.bytes()).toEqual([bytesOf(contents)]);
    },
  );
}
