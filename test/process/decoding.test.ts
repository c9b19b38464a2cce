// Images are decoded on other threads. In these programs, decoding on the main thread is made to fail.

import { expect, test } from "vitest";
import { runProgram, scriptArguments, temporaryFolder } from "../support/process.ts";

function run(lines: string): unknown {
  const script = `
    import fs from "node:fs";
    import zlib from "node:zlib";
    import { syncBuiltinESMExports } from "node:module";
    const pixels = tf.tensor(Uint8Array.from({ length: 300 * 400 * 3 }, (_, i) => (i * i) >> 9), { shape: [300, 400, 3] });
    const [jpeg, png] = [tf.image.encodeJpeg(pixels), tf.image.encodePng(pixels)];
    function forbidDecodingHere() {
      WebAssembly.Instance = zlib.inflateSync = function () { throw new Error("on the main thread"); };
      syncBuiltinESMExports();
    }
    const isSame = async (a, b) => String(a.shape) === String(b.shape) && Buffer.compare(await a.bytes(), await b.bytes()) === 0;
    const decode = tf.function((file) => ({ image: tf.image.decodeJpeg(file, { ratio: 2 }) }), {
      inputSignature: [new tf.TensorSpec([], "string", "file")],
    });
    await tf.savedModel.save({ decode }, "ram://decoder", { signatures: decode });
    const model = await tf.loadModel("ram://decoder");
    ${lines}`;
  const { status, stdout, stderr } = runProgram(process.execPath, scriptArguments(script));
  expect(status, stderr).toBe(0);
  return JSON.parse(stdout);
}

test("awaited calls decode on other threads, with the same pixels, and survive failures and aborts", () => {
  const results = run(`
    const { Instance } = WebAssembly;
    const { inflateSync } = zlib;
    forbidDecodingHere();
    const outcome = (call) => call.then(({ image }) => image, (error) => error.code + " " + error.message);
    const [bytes] = await jpeg.bytes();
    const damaged = bytes.slice();
    // The frame header names a quantisation table that the file lacks.
    damaged[Buffer.from(bytes).indexOf("ffc0", 0, "hex") + 12] = 3;
    const failed = await outcome(model.run({ file: tf.fromBytes([damaged], { dtype: "string", shape: [] }) }));
    const leaving = new AbortController();
    const aborted = Array.from({ length: 40 }, () => outcome(model.run({ file: jpeg }, { signal: leaving.signal })));
    await aborted[0];
    leaving.abort();
    const images = await Promise.all([jpeg, png, jpeg, png].map((file) => outcome(model.run({ file }))));
    const blocked = await outcome((async () => model.runSync({ file: jpeg }))());
    [WebAssembly.Instance, zlib.inflateSync] = [Instance, inflateSync];
    const expected = [decode(jpeg).image, pixels];
    const same = await Promise.all(images.map((image, i) => isSame(image, expected[i % 2])));
    console.log(JSON.stringify({ failed, aborted: await aborted.at(-1), same, blocked }));`);
  expect(results).toEqual({
    failed: expect.stringMatching(/^INVALID_ARGUMENT .*DecodeJpeg.*damaged.*gave up/s),
    aborted: expect.stringMatching(/^CANCELLED/),
    same: [true, true, true, true],
    blocked: expect.stringContaining("on the main thread"),
  });
});

test("so do a pipeline's functions, and a folder of images", () => {
  const folder = JSON.stringify(temporaryFolder());
  const shapes = run(`
    fs.mkdirSync(${folder} + "/cats");
    fs.writeFileSync(${folder} + "/cats/a.jpg", (await jpeg.bytes())[0]);
    fs.writeFileSync(${folder} + "/cats/b.png", (await png.bytes())[0]);
    forbidDecodingHere();
    const shapes = [];
    for await (const { image } of tf.data.Dataset.fromTensors(jpeg).map(decode)) shapes.push(image.shape);
    for await (const [images] of await tf.data.imageDatasetFromDirectory(${folder})) shapes.push(images.shape);
    console.log(JSON.stringify(shapes));`);
  expect(shapes).toEqual([
    [150, 200, 3],
    [2, 256, 256, 3],
  ]);
});
