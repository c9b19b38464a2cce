// TF.js on its wasm back end, which has one thread in Node.

import { createRequire } from "node:module";
import { join } from "node:path";
import { contend, parseMatmul, pattern, readTfjsModel, type Trial } from "./protocol.ts";

await contend(async ([kind, name, detail], cache): Promise<Trial> => {
  const require = createRequire(join(cache, "peers/"));
  const tf = require("@tensorflow/tfjs-core");
  require("@tensorflow/tfjs-backend-wasm");
  await tf.setBackend("wasm");
  const trial = (compute: () => { dataSync(): Float32Array }): Trial => ({
    answer: () => compute().dataSync(),
    run: () => tf.dispose(compute()),
  });

  if (kind === "matmul") {
    const { m, k, n, aShape, bShape, transposeA, transposeB } = parseMatmul(name, detail);
    const [a, b] = [tf.tensor(pattern(m * k, 1), aShape), tf.tensor(pattern(k * n, 2), bShape)];
    return trial(() => tf.matMul(a, b, transposeA, transposeB));
  }
  const model = await require("@tensorflow/tfjs-converter").loadGraphModel(
    tf.io.fromMemory(readTfjsModel(cache, name)),
  );
  const input = tf.tensor(pattern(224 * 224 * 3), [1, 224, 224, 3]);
  return trial(() => model.predict(input));
});
