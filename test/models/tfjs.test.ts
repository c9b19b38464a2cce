import { readFileSync, rmSync, symlinkSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import * as tf from "tensorloom";
import { describe, expect, test } from "vitest";
import { root, temporaryFolder } from "../support/process.ts";
import {
  constant,
  dims,
  floats,
  ints,
  node,
  placeholder,
  strings,
  text,
  type,
  type Weight,
  writeTfjsModel,
} from "../support/tfjs.ts";

const T = type("FLOAT");
const fusing = (...steps: string[]) => ({ T, fused_ops: { list: { s: steps.map(btoa) } } });

async function run(folder: string, inputs: tf.ModelInputs, options?: tf.ModelRunOptions) {
  const results = await (await tf.loadModel(folder)).run(inputs, options);
  return Object.fromEntries(Object.entries(results).map(([name, tensor]) => [name, [...tensor.dataSync()]]));
}

const expectRefusal = (promise: Promise<unknown>, code: tf.StatusCode, message: RegExp) =>
  expect(promise).rejects.toMatchObject({ code, message: expect.stringMatching(message) });

const denseNodes = [
  placeholder("x", "FLOAT", [-1, 2]),
  constant("w", "FLOAT", [2, 2]),
  constant("b", "FLOAT", [2]),
  node("y", "_FusedMatMul", ["x", "w", "b"], fusing("BiasAdd", "Relu")),
];
const denseWeights = [floats("w", [2, 2], [1, 2, 3, -4]), floats("b", [2], [0.5, 0.25])];
const denseModel = (fields?: object) => writeTfjsModel(denseNodes, denseWeights, fields);

test("the published language detector tells Rust from Python", async () => {
  const model = await tf.loadModel(join(root, "node_modules/@vscode/vscode-languagedetection/model/model.json"));
  const { scores, classes } = await model.run({
    inputs: [
      'fn main() {\n    let mut total: u32 = 0;\n    println!("{}", total);\n}',
      'def greet(name):\n    print(f"Hello, {name}")\n\nif __name__ == "__main__":\n    greet("world")\n',
    ],
  });
  const best = [...tf.argMax(scores.ensureDType("float32"), { axis: 1 }).dataSync()];
  expect(best.map((index) => classes.dataSync()[Number(index)])).toEqual(["rs", "py"]);
});

describe("weights", () => {
  const read = async (dtype: string, weight: Omit<Weight, "name">) => {
    const folder = writeTfjsModel([constant("w", dtype, weight.shape)], [{ ...weight, name: "w" }]);
    return (await run(folder, {}, { outputs: ["w"] })).w;
  };
  const linear = (dtype: string) => ({ dtype, min: -2, scale: 0.25 });

  test.each([
    ["FLOAT", "float32", linear("uint8"), Uint8Array.of(0, 9, 255), [-2, 0.25, 61.75]],
    ["FLOAT", "float32", linear("uint16"), Uint16Array.of(0, 9, 65535), [-2, 0.25, 16381.75]],
    ["FLOAT", "float32", { dtype: "float16" }, Uint16Array.of(0x3c00, 0xc100, 1), [1, -2.5, 2 ** -24]],
    ["INT32", "int32", linear("uint8"), Uint8Array.of(0, 11, 255), [-2, 1, 62]],
    ["INT64", "int32", undefined, Int32Array.of(-1, 0, 2 ** 31 - 1), [-1, 0, 2 ** 31 - 1]],
    ["DOUBLE", "float32", undefined, Float32Array.of(0.5, 1, 2), [0.5, 1, 2]],
    ["BOOL", "bool", undefined, Uint8Array.of(1, 0, 1), [1, 0, 1]],
    ["COMPLEX64", "complex64", undefined, Float32Array.of(1, 2, 3, 4, 5, 6), [1, 2, 3, 4, 5, 6]],
  ])("a %s constant stored as %s with quantization %o", async (declared, dtype, quantization, data, expected) => {
    expect(await read(declared, { dtype, shape: [3], quantization, data })).toEqual(expected);
  });

  test("strings", async () => {
    expect(await read("STRING", strings("w", ["héllo", "", "x"]))).toEqual(["héllo", "", "x"]);
  });
});

describe("fused ops", () => {
  const window = { strides: ints(1, 1, 1, 1), padding: text("VALID"), data_format: text("NHWC") };
  // Each multiplies the two channels by 2 and 3. The bias then makes [-3, 7] of the input [-2, 2].
  const firstOps = [
    ["_FusedMatMul", [1, 2], floats("w", [2, 2], [2, 0, 0, 3]), {}],
    ["_FusedConv2D", [1, 1, 1, 2], floats("w", [1, 1, 2, 2], [2, 0, 0, 3]), window],
    ["FusedDepthwiseConv2dNative", [1, 1, 1, 2], floats("w", [1, 1, 2, 1], [2, 3]), window],
  ] as const;
  const endings: [steps: string[], args: string[], expected: number[]][] = [
    [["BiasAdd"], ["b"], [-3, 7]],
    [["BiasAdd", "Relu"], ["b"], [0, 7]],
    [["BiasAdd", "Relu6"], ["b"], [0, 6]],
    [["BiasAdd", "Elu"], ["b"], [Math.expm1(-3), 7]],
    [["BiasAdd", "LeakyRelu"], ["b"], [-0.75, 7]],
    [["BiasAdd", "Sigmoid"], ["b"], [1 / (1 + Math.exp(3)), 1 / (1 + Math.exp(-7))]],
    [
      ["BiasAdd", "Prelu"],
      ["b", "alpha"],
      [-6, 7],
    ],
    [["NoOp", "Relu"], [], [0, 6]],
  ];

  for (const [op, shape, w, attrs] of firstOps) {
    test.each(endings)(`${op} with %j`, async (steps, args, expected) => {
      const weights = [w, floats("b", [2], [1, 1]), floats("alpha", [2], [2, 5])];
      const nodes = [
        placeholder("x", "FLOAT", [...shape]),
        ...weights.map((weight) => constant(weight.name, "FLOAT", weight.shape)),
        node("y", op, ["x", "w", ...args], { ...attrs, ...fusing(...steps), leakyrelu_alpha: { f: 0.25 } }),
      ];
      const { y } = await run(writeTfjsModel(nodes, weights), { x: tf.tensor([-2, 2], { shape }) });
      expect(y).toEqual(expected.map((value) => expect.closeTo(value, 6)));
    });
  }

  test("Prelu and the Identity after it, which the converter leaves without a type", async () => {
    const nodes = [
      placeholder("x", "FLOAT", [3]),
      constant("alpha", "FLOAT", [3]),
      node("prelu", "Prelu", ["x", "alpha"]),
      node("y", "Identity", ["prelu"]),
    ];
    const folder = writeTfjsModel(nodes, [floats("alpha", [3], [0.5, -2, 3])]);
    expect(await run(folder, { x: [-4, -1, 2] })).toEqual({ y: [-2, 2, 2] });
  });

  test("within a function", async () => {
    const dense = {
      signature: { name: "dense", inputArg: [{ name: "x", ...T }], outputArg: [{ name: "y", ...T }] },
      nodeDef: [...denseNodes.slice(1, 3), { ...denseNodes[3], input: ["x", "w:output:0", "b:output:0"] }],
      ret: { y: "y:product:0" },
    };
    const modelTopology = { node: [denseNodes[0], node("call", "dense", ["x"])], library: { function: [dense] } };
    expect(await run(denseModel({ modelTopology }), { x: [[1, 1]] })).toEqual({ call: [4.5, 0] });
  });

  test("an unknown step is refused by the op's name", async () => {
    const nodes = denseNodes.with(3, node("y", "_FusedMatMul", ["x", "w", "b"], fusing("BiasAdd", "Mish")));
    await expectRefusal(run(writeTfjsModel(nodes, denseWeights), { x: [[1, 1]] }), "UNIMPLEMENTED", /_FusedMatMul/);
  });
});

describe("names", () => {
  const signature = {
    inputs: { features: { name: "x:0", tensorShape: dims([-1, 2]) }, pruned: { name: "gone:0" } },
    outputs: { "scores:0": { name: "y:0" } },
  };

  test.each([{ signature }, { userDefinedMetadata: { signature } }])("come from the signature", async (fields) => {
    const folder = denseModel(fields);
    for (const name of ["features", "features:0", "x", "x:0"]) {
      expect(await run(folder, { [name]: [[1, 1]] })).toEqual({ "scores:0": [4.5, 0] });
    }
    const outputs = ["scores", "y", "y:0"];
    expect(Object.keys(await run(folder, { x: [[1, 1]] }, { outputs }))).toEqual(outputs);
    await expectRefusal(run(folder, { z: 1 }), "INVALID_ARGUMENT", /takes features: float32/);
  });
});

test("an input must fit its placeholder, and need not fit a narrower signature", async () => {
  const nodes = [placeholder("x", "FLOAT", [1, -1]), node("y", "Neg", ["x"], { T: type("FLOAT") })];
  const signature = { inputs: { x: { name: "x:0", tensorShape: dims([1, 2]) } } };
  const folder = writeTfjsModel(nodes, [], { signature });
  expect(await run(folder, { x: [[1, 2, 3]] })).toEqual({ y: [-1, -2, -3] });
  await expectRefusal(run(folder, { x: [[1], [2]] }), "INVALID_ARGUMENT", /x must be float32 \[1, \?\]/);
});

test("int32 stands in for TensorFlow's other integers, and never wraps", async () => {
  const nodes = [
    placeholder("ids", "INT64", [-1]),
    placeholder("pixel", "UINT8", [1]),
    node("wide", "Cast", ["pixel"], { SrcT: type("UINT8"), DstT: type("INT64") }),
    node("y", "Mul", ["ids", "wide"], { T: type("INT64") }),
  ];
  const model = await tf.loadModel(writeTfjsModel(nodes));
  const int32 = (...values: number[]) => tf.tensor(values, { dtype: "int32" });
  const { inputs, outputs } = model.signatures.serving_default;
  expect([inputs.ids.dtype, inputs.pixel.dtype, outputs.y.dtype]).toEqual(["int32", "int32", "int32"]);
  for (const ids of [int32(1, -2), tf.tensor([1, -2], { dtype: "int64" }), [1, -2]]) {
    expect((await model.run({ ids, pixel: int32(200) })).y.dataSync()).toEqual(Int32Array.of(200, -400));
  }
  await expectRefusal(model.run({ ids: [1], pixel: int32(256) }), "OUT_OF_RANGE", /pixel holds 256/);
  await expectRefusal(model.run({ ids: [2 ** 30], pixel: [4] }), "OUT_OF_RANGE", /y holds 4294967296/);
});

describe("an initializer fills a table", () => {
  const types = { Tin: type("STRING"), Tout: type("INT64") };
  const table = node("table", "HashTableV2", [], { key_dtype: types.Tin, value_dtype: types.Tout });
  const filling = [
    table,
    constant("keys", "STRING", [2]),
    constant("values", "INT64", [2]),
    node("fill", "LookupTableImportV2", ["table", "keys", "values"], types),
  ];
  const finding = [
    placeholder("words", "STRING", [-1]),
    constant("absent", "INT64", []),
    node("ids", "LookupTableFindV2", ["table", "words", "absent"], types),
  ];
  const weights = [
    strings("keys", ["a", "b"]),
    { name: "values", dtype: "int32", shape: [2], data: Int32Array.of(7, 8) },
    { name: "absent", dtype: "int32", shape: [], data: Int32Array.of(-1) },
  ];
  const words = ["b", "?", "a"];

  test("that has the same name in the graph", async () => {
    const folder = writeTfjsModel([table, ...finding], weights, { modelInitializer: { node: filling } });
    expect(await run(folder, { words })).toEqual({ ids: [8, -1, 7] });
  });

  test("that the graph takes as an input", async () => {
    const folder = writeTfjsModel([placeholder("table", "RESOURCE", []), ...finding], weights, {
      modelInitializer: { node: [...filling, node("out", "Identity", ["table", "^fill"], { T: type("RESOURCE") })] },
      initializerSignature: { outputs: { "out:0": { name: "out:0", resourceId: 12 } } },
      signature: { inputs: { words: { name: "words:0" }, "table:0": { name: "table:0", resourceId: 12 } } },
    });
    expect(Object.keys((await tf.loadModel(folder)).signatures.serving_default.inputs)).toEqual(["words"]);
    expect(await run(folder, { words })).toEqual({ ids: [8, -1, 7] });
  });
});

test("an early converter's numbered dtypes and strings of bytes", async () => {
  const bytes = (value: string) => [...Buffer.from(value)];
  const attr = { T: { type: 1 }, fused_ops: { list: { s: [bytes("BiasAdd")] } }, data_format: { s: bytes("NHWC") } };
  const folder = writeTfjsModel(denseNodes.with(3, node("y", "_FusedMatMul", ["x", "w", "b"], attr)), denseWeights);
  expect(await run(folder, { x: [[1, 1]] })).toEqual({ y: [4.5, -1.75] });
});

describe("bad input", () => {
  const manifest = (paths: string[], shape = [2, 2]) => ({
    weightsManifest: [{ paths, weights: [{ name: "w", dtype: "float32", shape }] }],
  });

  test("a byte order mark is skipped, and UTF-16 is named", async () => {
    const file = join(denseModel(), "model.json");
    const json = `\ufeff${readFileSync(file, "utf8")}\r\n`;
    writeFileSync(file, json);
    expect(await run(file, { x: [[1, 1]] })).toEqual({ y: [4.5, 0] });
    writeFileSync(file, json, "utf16le");
    await expectRefusal(tf.loadModel(file), "DATA_LOSS", /model\.json .*UTF-16 text\. Save it as UTF-8/);
  });

  test("a layers model without layers", async () => {
    const folder = denseModel({ format: undefined, modelTopology: { model_config: {} } });
    await expectRefusal(tf.loadModel(folder), "DATA_LOSS", /class_name/);
  });

  test("a shard that is short, long or missing", async () => {
    const folder = denseModel();
    const shard = join(folder, "shard2.bin");
    truncateSync(shard, 5);
    await expectRefusal(tf.loadModel(folder), "DATA_LOSS", /shard2\.bin, weight "b" at offset 16/);
    truncateSync(shard, 50);
    await expectRefusal(tf.loadModel(folder), "DATA_LOSS", /39 more bytes follow/);
    rmSync(shard);
    await expectRefusal(tf.loadModel(folder), "NOT_FOUND", /shard2\.bin/);
  });

  test("a huge shape, and a constant with no weight", async () => {
    await expectRefusal(tf.loadModel(denseModel(manifest(["shard1.bin"], [2 ** 30]))), "DATA_LOSS", /only 13 are left/);
    await expectRefusal(
      tf.loadModel(denseModel({ weightsManifest: [] })),
      "DATA_LOSS",
      /no weight for the constant "w"/,
    );
  });

  test("a shard outside the folder", async () => {
    const outside = join(temporaryFolder(), "other.bin");
    writeFileSync(outside, new Uint8Array(16));
    for (const path of ["../other.bin", outside, `file://${outside}`, "link.bin"]) {
      const folder = denseModel(manifest([path]));
      symlinkSync(outside, join(folder, "link.bin"));
      await expectRefusal(tf.loadModel(folder), "PERMISSION_DENIED", /leads out of the folder/);
    }
  });

  test("any value of model.json may be replaced, and gives a result or a status error", async () => {
    const file = join(denseModel({ signature: { inputs: { x: { name: "x:0" } } } }), "model.json");
    const original = readFileSync(file, "utf8");
    const strays = [null, undefined, -1, 1e30, 0.5, "", "x", "__proto__", "DT_STRING", [], [[]], {}, true];
    const mutation = fc.asyncProperty(fc.nat(100), fc.constantFrom<unknown>(...strays), async (position, stray) => {
      let visited = 0;
      const mutated = JSON.parse(original, (_, value) => (visited++ === position ? stray : value));
      writeFileSync(file, JSON.stringify(mutated) ?? "");
      await run(file, { x: [[1, 1]] }).catch((error) => expect(error).toBeInstanceOf(tf.StatusError));
    });
    await fc.assert(mutation, { seed: 5, numRuns: 400 });
  });
});
