// What serving.ts compares the server with: the same calls, in one process. It prints calls a second.

import { join } from "node:path";
import * as tf from "tensorloom";
import { throughput } from "./clients.ts";
import { readModelInput } from "./protocol.ts";

const [cache, name, seconds] = process.argv.slice(2);
await tf.ready();
const model = await tf.loadModel(join(cache, "models", name, "model"));
const { bytes, dtype, shape } = readModelInput(cache, name, 1);
const input = tf.fromBytes(bytes, { dtype, shape });
console.log(await throughput(() => model.run({ input }), Number(seconds)));
