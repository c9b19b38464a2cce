// Decodes a JPEG file in full and at an eighth of its size. For each it prints a digest of the pixels and the median time.

import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import * as tf from "tensorloom";

const file = tf.fromBytes([readFileSync(process.argv[2])], { dtype: "string", shape: [] });

function measure(ratio: 1 | 8) {
  const digest = createHash("sha256").update(tf.image.decodeJpeg(file, { ratio }).dataSync()).digest("hex");
  const times = Array.from({ length: 9 }, () => {
    const start = performance.now();
    tf.image.decodeJpeg(file, { ratio });
    return performance.now() - start;
  });
  return { digest, milliseconds: times.sort((a, b) => a - b)[4] };
}

console.log(JSON.stringify([measure(1), measure(8)]));
