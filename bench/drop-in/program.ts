// Uses one package as its users do, with whatever is installed as @tensorflow/tfjs-node, and prints a `Report`.

import { readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";

export interface Report {
  readonly backend: string;
  /** For each photo. */
  readonly answers: number[][];
  /** Of each call, the first included. */
  readonly milliseconds: number[];
  /** How many plans each call compiled and ran. */
  readonly plans: string[];
}

const [folder, photosFile, name, calls] = process.argv.slice(2);
const require = createRequire(join(folder, "/"));
const tf = require("@tensorflow/tfjs-node");
await tf.ready();

type Image = { dispose(): void };
type Run = (image: Image) => Promise<number[]>;

async function faces(detector: "ssdMobilenetv1" | "tinyFaceDetector"): Promise<Run> {
  const api = require("@vladmandic/face-api");
  for (const net of [detector, "faceLandmark68Net", "faceRecognitionNet", "faceExpressionNet", "ageGenderNet"])
    await api.nets[net].loadFromDisk(join(folder, "node_modules/@vladmandic/face-api/model"));
  const options = detector === "ssdMobilenetv1" ? new api.SsdMobilenetv1Options() : new api.TinyFaceDetectorOptions();
  return async (image) => {
    const found = api.detectAllFaces(image, options).withFaceLandmarks().withFaceExpressions().withAgeAndGender();
    const numbers: number[] = [];
    for (const { detection, landmarks, expressions, age, descriptor } of await found.withFaceDescriptors()) {
      const { x, y, width, height } = detection.relativeBox;
      numbers.push(detection.score, x, y, width, height, landmarks.relativePositions[30].x, age / 100);
      numbers.push(...Object.values<number>(expressions), ...descriptor);
    }
    return numbers;
  };
}

async function classes(model: string): Promise<Run> {
  const classifier = await require("nsfwjs").load(model);
  return async (image) => {
    const found: { className: string; probability: number }[] = await classifier.classify(image);
    return found.sort((a, b) => a.className.localeCompare(b.className)).map(({ probability }) => probability);
  };
}

const PACKAGES: Record<string, () => Promise<Run>> = {
  "face-api": () => faces("ssdMobilenetv1"),
  "face-api tiny": () => faces("tinyFaceDetector"),
  nsfwjs: () => classes("MobileNetV2"),
  "nsfwjs mid": () => classes("MobileNetV2Mid"),
  async upscaler() {
    const upscaler = new (require("upscaler/node"))();
    return async (image) => {
      const part = tf.slice(image, [200, 300, 0], [128, 128, 3]);
      const larger = await upscaler.upscale(part, { output: "tensor" });
      const values: Float32Array = await larger.data();
      tf.dispose([part, larger]);
      return Array.from({ length: 500 }, (_, i) => values[391 * i] / 255);
    };
  },
  async human() {
    const modelBasePath = `file://${join(folder, "node_modules/@vladmandic/human/models")}`;
    const backend = tf.getBackend();
    const settings = {
      modelBasePath,

      backend,
      cacheSensitivity: 0,
      warmup: "none",
      debug: false,
    };
    const human = new (require("@vladmandic/human").Human)(settings);
    await human.load();
    return async (image) => {
      const { face, body, hand, error } = await human.detect(image);
      if (error) throw new Error(error);
      const numbers: number[] = [];
      for (const { score, boxRaw, age = 0 } of [...face, ...body, ...hand]) numbers.push(score, ...boxRaw, age / 100);
      return numbers;
    };
  },
};

const photos: { shape: number[]; pixels: string }[] = JSON.parse(readFileSync(photosFile, "utf8"));
const decoded = photos.map(({ shape, pixels }) => ({ shape, pixels: Int32Array.from(Buffer.from(pixels, "base64")) }));
const run = await PACKAGES[name]();
const report: Report = { backend: tf.getBackend(), answers: [], milliseconds: [], plans: [] };
for (let call = 0; call < Number(calls); call++) {
  // Each round cuts more rows off, so that no picture and hardly any face has a size that was seen before.
  const { shape, pixels } = decoded[call % decoded.length];
  const rows = shape[0] - 7 * Math.floor(call / decoded.length);
  const [before, start] = [tf.memory(), performance.now()];
  const image = tf.tensor3d(pixels.subarray(0, rows * shape[1] * 3), [rows, shape[1], 3], "int32");
  const answer = await run(image);
  image.dispose();
  report.milliseconds.push(performance.now() - start);
  const { plansCompiled, plansRun } = tf.memory();
  report.plans.push(`${plansCompiled - before.plansCompiled}/${plansRun - before.plansRun}`);
  if (call < decoded.length) report.answers.push(answer);
}
console.log(`\n${JSON.stringify(report)}`);
