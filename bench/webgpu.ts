// The webgpu back end beside TF.js's, on one adapter. It also runs by itself: npx tsx bench/webgpu.ts

import { createRequire } from "node:module";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { buildSync } from "esbuild";
import * as tf from "tensorloom";
import { create, globals } from "webgpu";
import { fetchFor } from "./contenders.ts";
import { pattern, readTfjsModel, sample } from "./protocol.ts";

const MODEL = "mobilenet_v2_mid";
const SECONDS = 1.5;
/** Relative to the largest value of an answer. */
const TOLERANCE = 2e-3;

/** Each does the work once, and reads a small result, so that the GPU has finished. */
type Run = () => Promise<ArrayLike<number>>;
type Race = readonly [label: string, ours: Run, theirs: Run];
type Floats = tf.Tensor<"float32">;

/** TF.js is installed on first use, so it has no types here. */
async function loadTfjs(gpu: GPU) {
  const cache = fetchFor("TF.js", `tfjs:${MODEL}`);
  Object.assign(globalThis, globals);
  Object.defineProperty(globalThis, "navigator", { value: { gpu }, configurable: true });
  // Its gradients come only in modules that need a bundler.
  const parts = ["core", "converter", "backend-cpu", "backend-webgpu"].map(
    (part) => `export * from "@tensorflow/tfjs-${part}";`,
  );
  const contents = [...parts, 'import "@tensorflow/tfjs-core/dist/register_all_gradients";'].join("\n");
  const outfile = join(cache, "bench/tfjs-webgpu.cjs");
  const stdin = { contents, resolveDir: join(cache, "peers") };
  buildSync({ stdin, outfile, bundle: true, platform: "node", mainFields: ["module", "main"], logLevel: "error" });
  const peer = createRequire(import.meta.url)(outfile);
  if (!(await peer.setBackend("webgpu"))) throw new Error("TF.js's webgpu back end did not start.");
  const read = async (compute: () => unknown): Promise<Float32Array> => {
    const result = peer.tidy(compute);
    return result.data().finally(() => result.dispose());
  };
  return { cache, peer, read };
}

type Tfjs = Awaited<ReturnType<typeof loadTfjs>>;

async function read(result: tf.Tensor): Promise<Float32Array> {
  using owned = result as Floats;
  return await owned.data();
}

/** The same values for each of the two. */
function twins({ peer }: Tfjs, salt: number, scale: number, ...shape: number[]) {
  const values = pattern(
    shape.reduce((a, b) => a * b),
    salt,
  ).map((value) => scale * value);
  return { ours: tf.tensor(values, { shape }), theirs: peer.tensor(values, shape) };
}

function product(tfjs: Tfjs, size: number): Race {
  const [a, b] = [1, 2].map((salt) => twins(tfjs, salt, 1, size, size));
  const ours = tf.function((x: Floats, y: Floats) => tf.reduceMax(tf.matmul(x, y), { axis: 1 }));
  return [
    `Product of two ${size}x${size} matrices`,
    () => read(ours(a.ours, b.ours)),
    () => tfjs.read(() => tfjs.peer.max(tfjs.peer.matMul(a.theirs, b.theirs), 1)),
  ];
}

async function mobilenet(tfjs: Tfjs, batch: number): Promise<Race> {
  const ours = await tf.loadModel(join(tfjs.cache, MODEL));
  const theirs = await tfjs.peer.loadGraphModel(tfjs.peer.io.fromMemory(readTfjsModel(tfjs.cache, MODEL)));
  const [name] = Object.keys(Object.values(ours.signatures)[0].inputs);
  const images = twins(tfjs, 0, 1, batch, 224, 224, 3);
  return [
    `MobileNetV2, batch ${batch}`,
    async () => read(Object.values(await ours.run({ [name]: images.ours }))[0]),
    () => tfjs.read(() => theirs.predict(images.theirs)),
  ];
}

/** Two convolutions with pooling and a dense layer. The answer is the gradient of the first filter. */
function gradients(tfjs: Tfjs, batch: number): Race {
  const { peer } = tfjs;
  const images = twins(tfjs, 0, 1, batch, 28, 28, 1);
  const weights = [
    [3, 3, 1, 32],
    [3, 3, 32, 64],
    [1600, 10],
  ].map((shape, i) => twins(tfjs, i + 1, 0.2, ...shape));
  const ours = tf.function((x: Floats, sources: Floats[]) => {
    const tape = new tf.GradientTape();
    const loss = tape.record(() => {
      for (const source of sources) tape.watch(source);
      const block = (h: Floats, filter: Floats) =>
        tf.nn.avgPool2d(tf.nn.relu(tf.nn.conv2d(h, filter, 1, "VALID")), 2, 2, "VALID");
      const features = tf.reshape(sources.slice(0, 2).reduce(block, x), [batch, -1]);
      return tf.reduceMean(tf.square(tf.matmul(features, sources[2])));
    });
    return tape.gradient(loss, sources) as Floats[];
  });
  const theirs = peer.grads((...sources: unknown[]) => {
    const block = (h: unknown, filter: unknown) =>
      peer.avgPool(peer.relu(peer.conv2d(h, filter, 1, "valid")), 2, 2, "valid");
    const features = peer.reshape(sources.slice(0, 2).reduce(block, images.theirs), [batch, -1]);
    return peer.mean(peer.square(peer.matMul(features, sources[2])));
  });
  return [
    `Gradients of a convnet, batch ${batch}`,
    () =>
      read(
        ours(
          images.ours,
          weights.map((weight) => weight.ours),
        )[0],
      ),
    () => tfjs.read(() => theirs(weights.map((weight) => weight.theirs))[0]),
  ];
}

async function checkAnswers([label, ...runs]: Race): Promise<void> {
  const [ours, theirs] = [Array.from(await runs[0]()), Array.from(await runs[1]())];
  const limit = TOLERANCE * Math.max(...theirs.map(Math.abs));
  const at = theirs.findIndex((value, i) => !(Math.abs(value - ours[i]) <= limit));
  if (at >= 0) throw new Error(`${label}: Tensorloom gives ${ours[at]} where TF.js gives ${theirs[at]}.`);
}

async function median(run: Run): Promise<number> {
  const times = await sample({ run, answer: run }, SECONDS);
  return times.sort((a, b) => a - b)[times.length >> 1];
}

async function compare(
  gpu: GPU,
  { vendor, architecture, description, isFallbackAdapter }: GPUAdapterInfo,
): Promise<string> {
  const name = [vendor, architecture, description].filter(Boolean).join(", ");
  const tfjs = await loadTfjs(gpu);
  if (isFallbackAdapter || /swiftshader|llvmpipe|lavapipe|basic render/i.test(name)) {
    for (const race of [gradients(tfjs, 2), product(tfjs, 64)]) await checkAnswers(race);
    return `- No GPU timings: the adapter (${name}) runs on the CPU. On it, a small product and a convnet's gradients agree with TF.js's.`;
  }
  const races = [
    product(tfjs, 1024),
    product(tfjs, 2048),
    await mobilenet(tfjs, 1),
    await mobilenet(tfjs, 16),
    gradients(tfjs, 128),
  ];
  const lines = [`| On ${name} | Tensorloom | TF.js | Speed-up |`, "| --- | --: | --: | --: |"];
  for (const race of races) {
    await checkAnswers(race);
    const [ours, theirs] = [await median(race[1]), await median(race[2])];
    lines.push(
      `| ${race[0]} | ${ours.toPrecision(3)} ms | ${theirs.toPrecision(3)} ms | ${(theirs / ours).toFixed(2)}x |`,
    );
  }
  return lines.join("\n");
}

export async function measure(): Promise<string> {
  const gpu = create([]);
  const adapter = await gpu.requestAdapter({ powerPreference: "high-performance" });
  if (!adapter) return "- No GPU timings: there is no WebGPU adapter.";
  const before = tf.config.backend;
  tf.config.backend = "webgpu";
  try {
    await tf.ready();
    return await compare(gpu, adapter.info);
  } finally {
    tf.config.backend = before;
  }
}

if (process.argv[1] === fileURLToPath(import.meta.url)) console.log(await measure());
