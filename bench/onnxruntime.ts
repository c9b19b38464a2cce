// ONNX Runtime, native or in WebAssembly, on two threads. The environment names its package.

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { contend, readModelInput, type Trial } from "./protocol.ts";

await contend(async ([, name, batch], cache): Promise<Trial> => {
  const ort = createRequire(join(cache, "peers/"))(process.env.ONNX_PACKAGE as string);
  ort.env.wasm.numThreads = 2;
  const session = await ort.InferenceSession.create(readFileSync(join(cache, "models", name, "model.onnx")), {
    intraOpNumThreads: 2,
  });
  const { dtype, shape, bytes } = readModelInput(cache, name, Number(batch));
  const values = new (dtype === "int32" ? Int32Array : Float32Array)(new Uint8Array(bytes).buffer);
  const feeds = { [session.inputNames[0]]: new ort.Tensor(dtype, values, shape) };
  const run = async (): Promise<Float32Array> => (await session.run(feeds))[session.outputNames[0]].data;
  return { answer: run, run, release: () => session.release() };
});
// Its threads would keep the process alive.
process.exit();
