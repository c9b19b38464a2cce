import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { assemble } from "../../src/keras/applications/build.ts";
import type { AnyOptions } from "../../src/keras/applications/parts.ts";
import { publishedWeights } from "../../src/keras/applications/published.ts";
import { withoutInitializers } from "../../src/keras/layers/base-layer.ts";
import { snakeKeys } from "../../src/keras/serialization.ts";
import { runPython } from "../support/python.ts";

const topless = { includeTop: false, pooling: "avg" } as const;
const CASES: [string, AnyOptions][] = [
  ...[
    "ResNet50",
    "DenseNet121",
    "ConvNeXtTiny",
    "MobileNet",
    "MobileNetV3Small",
    "EfficientNetB2",
    "EfficientNetV2B3",
    "InceptionV3",
    "InceptionResNetV2",
    "Xception",
    "NASNetMobile",
  ].map((name): [string, object] => [name, {}]),
  ...["VGG19", "ResNet50V2", "ConvNeXtTiny", "EfficientNetV2S"].map((name): [string, object] => [name, topless]),
  ["NASNetLarge", { ...topless, inputShape: [331, 331, 3] }],
  ["VGG16", { weights: null, inputShape: [32, 32, 3], classes: 3, classifierActivation: null }],
  ["MobileNet", { ...topless, alpha: 0.25, inputShape: [128, 128, 3] }],
  ["MobileNetV2", { alpha: 1.3, inputShape: [224, 224, 3] }],
  ["MobileNetV2", { ...topless, alpha: 0.35, inputShape: [97, 96, 3] }],
  ["MobileNetV3Large", { ...topless, alpha: 0.75 }],
  ["MobileNetV3Large", { minimalistic: true, includePreprocessing: false }],
];
// KERAS_APPLICATIONS=all adds every other size of each family.
if (process.env.KERAS_APPLICATIONS) {
  const others = Object.keys(tf.keras.applications).filter(
    (name) => /^[A-Z]/.test(name) && !CASES.some(([own]) => own === name),
  );
  CASES.splice(0, Infinity, ...others.map((name): [string, object] => [name, topless]));
}

let inKeras: { layers: any[]; file: [string, string | null] | null }[];

beforeAll(async () => {
  const folder = mkdtempSync(join(tmpdir(), "tensorloom-"));
  const [cases, results] = ["cases.json", "results.json"].map((name) => join(folder, name));
  writeFileSync(cases, JSON.stringify(CASES.map(([name, options]) => [name, snakeKeys(options)])));
  await runPython(new URL("keras-applications.py", import.meta.url), [cases, results]);
  inKeras = JSON.parse(readFileSync(results, "utf8"));
  return () => rmSync(folder, { recursive: true });
}, 600_000);

/** One spelling for a setting: `[3, 3]` is 3, and a number has the digits of a float32. */
function plain(value: any): unknown {
  if (Array.isArray(value)) {
    const entries = value.map(plain);
    return new Set(entries.map((entry) => JSON.stringify(entry))).size === 1 ? entries[0] : entries;
  }
  if (typeof value === "string") return value.toLowerCase().replace("swish", "silu");
  return typeof value === "number" ? Math.fround(value) : value;
}

/** Each layer's class, its settings that are plain values, and its inputs by their positions. */
function structureOf(layers: any[]): object[] {
  const places = new Map(layers.map(({ name }, i) => [name, i]));
  return layers.map(({ class_name, config, inbound_nodes }) => {
    const settings = Object.entries(config).filter(
      ([key, value]) => !/^(name|dtype|axis)$|initializer$/.test(key) && value !== null,
    );
    const inputs = [...JSON.stringify(inbound_nodes).matchAll(/"keras_history":\["([^"]+)"/g)].map(([, name]) =>
      places.get(name),
    );
    const numbers: unknown[] | undefined = inbound_nodes[0]?.args;
    return {
      class_name,
      inputs,
      numbers: plain(numbers?.filter((leaf) => typeof leaf === "number") ?? []),
      ...Object.fromEntries(
        settings.map(([key, value]) => [
          key,
          key === "layers"
            ? structureOf(
                (value as any[])
                  .filter((layer) => layer.class_name !== "InputLayer")
                  .map((layer) => ({ inbound_nodes: [], ...layer })),
              )
            : plain(value),
        ]),
      ),
    };
  });
}

test.each(CASES.map((entry, i) => [...entry, i] as const))(
  "%s with %j has Keras's layers, order and file",
  (name, options, i) => {
    const model = withoutInitializers(() => assemble(name, options, options.weights !== null));
    const [ours, { layers: theirs, file }] = [JSON.parse(model.toJson()).config.layers, inKeras[i]];
    const [actual, expected] = [structureOf(ours), structureOf(theirs)];
    expect(actual.length).toBe(expected.length);
    for (const [place, layer] of actual.entries())
      expect({ place, ...expected[place] }).toMatchObject({ place, ...layer });
    const given = (layers: any[]) =>
      layers
        .map((layer) => layer.name)
        .filter((own) => /block|stage|mixed|conv_|_conv|stem/.test(own) && !/^(separable|depthwise)_conv2d/.test(own));
    expect(given(ours)).toEqual(given(theirs));
    if (!file) return;
    const { path, checksum = null } = publishedWeights(name, options, model.input.staticShape);
    expect([`https://storage.googleapis.com/${path}`, checksum]).toEqual(file);
  },
  120_000,
);
