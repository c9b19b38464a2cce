import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { fromBinary } from "@bufbuild/protobuf";
import { toText } from "@bufbuild/protobuf/txtpb";
import { describe, expect, onTestFinished, test } from "vitest";
import { SavedModelSchema } from "../../src/formats/protos/saved_model_pb.ts";
import * as tf from "../../src/index.ts";
import { inspectModel } from "../../src/models/inspect.ts";
import { openModel } from "../../src/models/load.ts";
import { expectClose, expectRejection, expectStatus } from "../support/expect.ts";
import { temporaryFolder } from "../support/process.ts";
import { copyOf, editBytes, expected, fixture } from "./fixtures.ts";

const { x } = expected;

describe("a TF2 SavedModel", () => {
  test.each([fixture("module"), fixture("module/saved_model.pb"), pathToFileURL(fixture("module"))])(
    "gives TensorFlow's answer from any path to it (%#)",
    async (path) => {
      const model = await tf.loadModel(path);
      expectClose((await model.run({ x })).y, expected.module.y.flat());
      expectClose(model.runSync({ x: tf.tensor(x) }).y, expected.module.y.flat());
    },
  );

  test("loads from the text format", async () => {
    const folder = copyOf("module");
    const message = fromBinary(SavedModelSchema, readFileSync(join(folder, "saved_model.pb")));
    writeFileSync(join(folder, "saved_model.pbtxt"), toText(SavedModelSchema, message));
    rmSync(join(folder, "saved_model.pb"));
    expectClose((await tf.loadModel(folder)).runSync({ x }).y, expected.module.y.flat());
  });

  test("loads over HTTP, assets included", async () => {
    const server = createServer(({ url = "" }, response) => {
      try {
        response.end(readFileSync(fixture(url)));
      } catch {
        response.writeHead(404).end();
      }
    });
    await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
    onTestFinished(() => void server.close().closeAllConnections());
    const model = await tf.loadModel(`http://127.0.0.1:${(server.address() as AddressInfo).port}/module`);
    expectClose(model.runSync({ x }).y, expected.module.y.flat());
    expect(model.runSync({ words: ["one"] }, { signature: "look_up" }).ids.arraySync()).toEqual([1n]);
  });

  test("describes its signatures", async () => {
    const { format, signatures } = await tf.loadModel(fixture("module"));
    expect(format).toBe("saved_model");
    expect(Object.keys(signatures)).toEqual(["advance", "exotic", "look_up", "read", "serving_default", "write"]);
    expect(`${signatures.serving_default.inputs.x}`).toBe("float32 [?, 3]");
    expect(Object.keys(signatures.serving_default.outputs)).toEqual(["total", "y"]);
  });

  test("fills its tables from an asset and from the checkpoint", async () => {
    const model = await tf.loadModel(fixture("module"));
    const { ids, scores } = await model.run({ words: ["two", "ten"] }, { signature: "look_up" });
    expect([ids.arraySync(), scores.arraySync()]).toEqual([
      [2n, -1n],
      [2.5, 0],
    ]);
  });

  test("keeps state between runs, and shares none with another load", async () => {
    const [first, second] = [await tf.loadModel(fixture("module")), await tf.loadModel(fixture("module"))];
    const advance = (model: tf.LoadedModel) => model.runSync({ step: 5 }, { signature: "advance" }).count.item();
    expect([advance(first), advance(first), advance(second)]).toEqual([15n, 20n, 15n]);
  });

  test("gives only the outputs that were asked for", async () => {
    const model = await tf.loadModel(fixture("module"));
    expect(Object.keys(await model.run({ x }, { outputs: ["total"] }))).toEqual(["total"]);
  });

  test("does not read a weight that no signature needs", async () => {
    const folder = copyOf("module");
    const unused = Buffer.from(new Float32Array(4).fill(123).buffer);
    editBytes(join(folder, "variables/variables.data-00000-of-00001"), (bytes) =>
      bytes.fill(0, bytes.indexOf(unused), bytes.indexOf(unused) + unused.length),
    );
    expectClose((await tf.loadModel(folder)).runSync({ x }).y, expected.module.y.flat());
    await expectRejection(tf.savedModel.load(folder), "DATA_LOSS", /variables\.data.*unused/);
  });

  test("reads another signature's weights once, when it first runs", async () => {
    const model = await tf.loadModel(fixture("module"), { signatures: ["serving_default"] });
    const options = { signature: "advance" };
    expectStatus(() => model.runSync({ step: 1 }, options), "FAILED_PRECONDITION", /Reading more weights/);
    await Promise.all([model.run({ step: 1 }, options), model.run({ step: 1 }, options)]);
    expect(model.runSync({ step: 1 }, options).count.item()).toBe(13n);
  });

  test("shows the signature when an input does not fit", async () => {
    const model = await tf.loadModel(fixture("module"));
    const wrong: tf.ModelInputs[] = [{}, { z: x }, { x: [[1, 2]] }, { x: tf.tensor(x, { dtype: "float64" }) }];
    for (const inputs of wrong)
      await expectRejection(model.run(inputs), "INVALID_ARGUMENT", /takes x: float32 \[\?, 3\]/);
    await expectRejection(model.run({ x: [["a"]] }), "INVALID_ARGUMENT", /must be float32 \[\?, 3\]/);
    await expectRejection(model.run({ x }, { outputs: ["z"] }), "INVALID_ARGUMENT", /gives total/);
    await expectRejection(model.run({ x }, { signature: "serve" }), "NOT_FOUND", /It has: advance/);
  });

  test("names an unsupported op, in a run and in its summary", async () => {
    const model = await tf.loadModel(fixture("module"));
    await expectRejection(model.run({ x: [1] }, { signature: "exotic" }), "UNIMPLEMENTED", /CollectiveReduceV2/);
    const { parameters, ops, unsupported } = await inspectModel(await openModel(fixture("module")));
    expect([...unsupported.keys()]).toEqual(["CollectiveReduceV2"]);
    expect(parameters.map(({ name }) => name).sort()).toEqual(["bias", "count", "kernel"]);
    expect(ops.get("MatMul")).toBe(1);
  });

  test("stops when its signal has fired", async () => {
    const signal = AbortSignal.abort();
    await expectRejection(tf.loadModel(fixture("module"), { signal }), "CANCELLED");
    await expectRejection((await tf.loadModel(fixture("module"))).run({ x }, { signal }), "CANCELLED");
  });
});

describe("a TF1 SavedModel", () => {
  test("restores a partitioned variable, and may be given a defaulted input", async () => {
    const model = await tf.loadModel(fixture("tf1"));
    expectClose(model.runSync({ x }).y, expected.tf1.y.flat());
    expectClose(
      model.runSync({ x, scale: 2 }).y,
      expected.tf1.y.flat().map((value) => 2 * value),
    );
  });

  test("gives tensors that no signature names", async () => {
    const model = await tf.loadModel(fixture("tf1"));
    expect((await model.run({}, { outputs: ["extra:0"] }))["extra:0"].arraySync()).toEqual([7, 8]);
  });

  test("picks a graph by its tags, and runs its main op", async () => {
    const model = await tf.loadModel(fixture("tf1"), { tags: ["cpu", "text"] });
    expect(model.runSync({ words: ["one", "six"] }).ids.arraySync()).toEqual([1n, -1n]);
    await expectRejection(tf.loadModel(fixture("tf1"), { tags: ["text"] }), "NOT_FOUND", /\[serve\], \[cpu, text\]/);
  });
});

test.each(["frozen.pb", "frozen.pbtxt"])("%s takes and gives tensors by name", async (name) => {
  const model = await tf.loadModel(fixture(name));
  expect(Object.keys(model.signatures.serving_default.outputs)).toEqual(["output"]);
  expectClose(model.runSync({ input: x }).output, expected.tf1.y.flat());
  expectClose((await model.run({ "input:0": x }, { outputs: ["product:0"] }))["product:0"], expected.tf1.y.flat());
  expect(model.runSync({ product: [[1, 2]], scale: 3 }).output.arraySync()).toEqual([[3, 6]]);
});

test("what is not a model is refused with the reason", async () => {
  await expectRejection(tf.loadModel(fixture("absent")), "NOT_FOUND", /no model at .*absent/);
  await expectRejection(tf.loadModel(temporaryFolder()), "NOT_FOUND", /holds no saved_model\.pb/);
  await expectRejection(tf.loadModel("model.keras"), "NOT_FOUND", /no Keras file/);
  await expectRejection(tf.loadModel(fixture("generate.py")), "DATA_LOSS", /generate\.py/);
});
