// What is compared with what.

import { parseMatmul, type Work } from "./protocol.ts";

export type Contender = "x86" | "wasm" | "wasm, 1 thread" | "oneDNN" | "Eigen" | "XLA" | "TFLite" | "TF.js";

export interface Row {
  readonly label: string;
  readonly work: Work;
  readonly ours: Contender;
  /** The fastest of these counts. */
  readonly peers: readonly Contender[];
  /** Times our work against this other work of the peer's, multiplied by `scale`. */
  readonly against?: { readonly work: Work; readonly scale: number };
  readonly operations?: number;
  /** Left out of the chart. */
  readonly isExtra?: boolean;
}

const TENSORFLOW = ["oneDNN", "Eigen", "XLA"] as const;

const MODELS = {
  mobilenet_v2: "MobileNetV2",
  efficientnet_b0: "EfficientNetB0",
  resnet50: "ResNet50",
  transformer_encoder: "Transformer encoder",
  lstm: "Two-layer LSTM",
};

function matmul(sizes: string, layout: string, ours: Contender, peers: readonly Contender[]): Row {
  const { m, k, n, transposeA, transposeB } = parseMatmul(sizes, layout);
  const label = `Matmul ${m}x${k}${transposeA ? " (transposed)" : ""} by ${k}x${n}${transposeB ? " (transposed)" : ""}`;
  return { label, work: `matmul:${sizes}:${layout}`, ours, peers, operations: 2 * m * k * n };
}

/** These show whether the speed carries over to other architectures and sizes. */
const OTHER_MODELS = {
  mobilenet_v2_96: "MobileNetV2 at 96x96",
  densenet121: "DenseNet121",
  inception_v3: "InceptionV3 at 299x299",
  unet: "U-Net at 192x192",
  causal_decoder: "Causal decoder, 512 tokens",
  gru: "Two-layer GRU",
  bidirectional_lstm: "Masked bidirectional LSTM of 64",
};

const modelRow = ([name, label]: [string, string]): Row => ({
  label,
  work: `model:${name}:1`,
  ours: "x86",
  peers: TENSORFLOW,
});
const models = Object.entries(MODELS).map(modelRow);

export const ROWS: readonly Row[] = [
  ...models,
  // TFLite cannot convert the LSTM's loop.
  ...models.slice(0, 4).map((row): Row => ({ ...row, peers: ["TFLite"] })),
  { label: "Training step, MNIST convnet", work: "train:convnet", ours: "x86", peers: TENSORFLOW },
  { label: "Training step, small transformer", work: "train:transformer", ours: "x86", peers: TENSORFLOW },
  ...Object.entries(OTHER_MODELS).map((entry): Row => ({ ...modelRow(entry), isExtra: true })),
  { label: "Training step, LSTM on text", work: "train:lstm", ours: "x86", peers: TENSORFLOW, isExtra: true },
  ...[256, 512, 1024, 2048].map((n) => matmul(`${n}x${n}x${n}`, "nn", "x86", TENSORFLOW)),
  ...["tn", "nt"].map((layout) => matmul("1024x1024x1024", layout, "x86", TENSORFLOW)),
  ...["1x2048x2048", "16x2048x2048", "2048x2048x16", "2048x16x2048"].map((sizes) =>
    matmul(sizes, "nn", "x86", TENSORFLOW),
  ),
  {
    label: "Process start to MobileNetV2's first answer",
    work: "start:mobilenet_v2",
    ours: "x86",
    peers: ["oneDNN", "Eigen"],
  },
  { label: "A 40-128-64-32-4 scorer, through runSync", work: "sync:tiny_scorer:1", ours: "x86", peers: ["TFLite"] },
  { label: "Eager add of 16 values", work: "add", ours: "x86", peers: ["oneDNN", "Eigen"] },
  ...Object.entries(MODELS).map(
    ([name, label]): Row => ({
      label: `${label}, batch 10 against 10 of batch 1`,
      work: `model:${name}:10`,
      ours: "x86",
      peers: ["x86"],
      against: { work: `model:${name}:1`, scale: 10 },
    }),
  ),
  ...(["wasm, 1 thread", "wasm"] as const).flatMap((ours): Row[] => [
    matmul("1024x1024x1024", "nn", ours, ["TF.js"]),
    { label: "MobileNetV2 in TF.js's format", work: "tfjs:mobilenet_v2_mid", ours, peers: ["TF.js"] },
  ]),
];
