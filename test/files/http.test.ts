// What goes to a web server, what comes into messages, and what a server's habits may not spoil.

import { readFileSync, statSync } from "node:fs";
import type { IncomingMessage, OutgoingHttpHeaders } from "node:http";
import { join } from "node:path";
import { inspect } from "node:util";
import { describe, expect, test } from "vitest";
import { withoutSecrets } from "../../src/core/secrets.ts";
import * as tf from "../../src/index.ts";
import { openFile } from "../../src/io/files.ts";
import { joinPath, parentOf } from "../../src/io/paths.ts";
import { expectRejection } from "../support/expect.ts";
import { root, temporaryFolder } from "../support/process.ts";
import { serve, serveFolder } from "../support/server.ts";
import { constant, floats, node, placeholder, type, writeTfjsModel } from "../support/tfjs.ts";

const { gfile } = tf.io;
const fixtures = join(root, "test/fixtures");

describe("a URL's secrets", () => {
  const calls: Record<string, (url: (name: string) => string) => Promise<unknown>> = {
    "loadModel of a folder": (url) => tf.loadModel(url("model")),
    "loadModel of a file": (url) => tf.loadModel(url("saved_model.pb")),
    "loadModel of JSON": (url) => tf.loadModel(url("model.json")),
    "savedModel.load": (url) => tf.savedModel.load(url("model")),
    "keras.loadModel": (url) => tf.keras.loadModel(url("my model.keras")),
    loadCheckpoint: (url) => tf.train.loadCheckpoint(url("ckpt.index")),
    readNpz: (url) => tf.io.readNpz(url("x.npz")),
    tfRecordDataset: (url) => tf.data.tfRecordDataset(url("records"), { compression: "GZIP" }).toArray(),
    writeFile: (url) => gfile.writeFile(url("file"), "text"),
    "the op ReadFile": async (url) => tf.io.readFile(url("file")),
    "a bad port": (url) => gfile.readFile(url("file").replace(/:\d+\//, ":99999/")),
    "an unknown scheme": (url) => gfile.readFile(url("file").replace("http", "htp")),
  };

  test.each(Object.keys(calls))("are in no part of the error of %s", async (name) => {
    let fault = "";
    const origin = await serve((request, response) => {
      if (fault === "cut") response.destroy();
      else if (fault === "bad redirect") response.writeHead(302, { Location: "http://[" }).end();
      else response.writeHead(Number(fault), `No ${request.url}`).end("not the file that was wanted");
    });
    const url = (file: string): string => `${origin.replace("//", "//SECRET:SECRET@")}/${file}?a=SECRET&sig=SECRET`;
    for (fault of ["200", "403", "404", "500", "cut", "bad redirect"]) {
      const error = await calls[name](url).catch((thrown) => thrown);
      expect(error).toBeInstanceOf(tf.StatusError);
      expect(inspect(error, { depth: null, showHidden: true })).not.toContain("SECRET");
    }
  });

  test("are not saved with a model that was loaded through them", async () => {
    const [folder, copy] = [temporaryFolder(), `ram://${crypto.randomUUID()}`];
    const words = new tf.savedModel.Asset(join(fixtures, "models/expected.json"));
    const read = tf.function(() => tf.io.readFile(words), { inputSignature: [] });
    await tf.savedModel.save({ words, read }, folder);
    const loaded = await tf.savedModel.load(`${(await serveFolder(folder)).url}?sig=SECRET`);
    await tf.savedModel.save(loaded, copy);
    for (const name of ["saved_model.pb", "variables/variables.data-00000-of-00001"])
      expect(await gfile.readText(`${copy}/${name}`)).not.toContain("SECRET");
  });

  test("leave the rest of a message as it is", () => {
    expect(withoutSecrets('At https://me:word@host/a@b?sig=1: "http://host/c#key".')).toBe(
      'At https://host/a@b: "http://host/c".',
    );
    expect(withoutSecrets("No gs://bucket/part-?/year=1 here?")).toBe("No gs://bucket/part-?/year=1 here?");
  });

  test("go to their own origin, and do not follow a redirect to another", async () => {
    const seen: IncomingMessage[] = [];
    const other = await serve((request, response) => void (seen.push(request) && response.end("moved")));
    const origin = await serve((request, response) => {
      seen.push(request);
      response.writeHead(302, { Location: `${other}/there` }).end();
    });
    expect(await gfile.readText(`${origin.replace("//", "//me:p%40ss@")}/here?sig=1`)).toBe("moved");
    expect(seen.map(({ url, headers }) => [url, headers.authorization, headers.referer])).toEqual([
      ["/here?sig=1", `Basic ${btoa("me:p@ss")}`, undefined],
      ["/there", undefined, undefined],
    ]);
  });

  test.each(["https://host?sig=1", "https://host/?sig=1"])("stay with the host beside %s", (url) => {
    expect(joinPath(parentOf(url), "shard.bin")).toBe("https://host/shard.bin?sig=1");
  });
});

describe("a file that is replaced while it is open", () => {
  async function serveChanging(size: number, headers: () => OutgoingHttpHeaders) {
    const file = { bytes: Buffer.alloc(size, 1), sent: 0 };
    const url = await serve((request, response) => {
      const [first, last] = (request.headers.range?.match(/\d+/g) ?? []).map(Number);
      const part = file.bytes.subarray(first, first === undefined ? undefined : last + 1);
      file.sent += part.length;
      if (first === undefined) return response.writeHead(200, headers()).end(part);
      const range = `bytes ${first}-${first + part.length - 1}/${file.bytes.length}`;
      response.writeHead(206, { ...headers(), "Content-Range": range }).end(part);
    });
    return { file, opened: await openFile(`${url}/file`) };
  }

  const LONG_AGO = new Date(0).toUTCString();
  const weakHeaders = [{}, { ETag: 'W/"same"' }, { ETag: 'W/"same"', "Last-Modified": LONG_AGO }];

  test.each(weakHeaders)("is ABORTED or keeps its old bytes, with the headers %j", async (headers) => {
    for (const newSize of [100, 120]) {
      const early = await serveChanging(100, () => headers);
      await early.opened.read(0, 10);
      early.file.bytes = Buffer.alloc(newSize, 2);
      await expectRejection(early.opened.read(50, 10), "ABORTED");
    }
    const late = await serveChanging(100, () => headers);
    await Promise.all([late.opened.read(0, 10), late.opened.read(10, 10)]);
    late.file.bytes = Buffer.alloc(100, 2);
    expect([...(await late.opened.read(50, 2))]).toEqual([1, 1]);
  });

  test("is known by its date if it is large, and so is not fetched whole", async () => {
    let modified = LONG_AGO;
    const { file, opened } = await serveChanging(2 ** 26, () => ({ ETag: 'W/"same"', "Last-Modified": modified }));
    await Promise.all([opened.read(0, 10), opened.read(2 ** 25, 10)]);
    expect(file.sent).toBeLessThan(2 ** 24);
    modified = new Date().toUTCString();
    await expectRejection(opened.read(2 ** 24, 10), "ABORTED");
  });
});

describe("a server that answers 403 for a missing file", () => {
  const models = join(fixtures, "models");
  /** Serves a folder as `/folder`, and gives that URL. */
  async function serveSecretively(folder = models): Promise<string> {
    const origin = await serve((request, response) => {
      const path = join(folder, request.url!.replace(/^\/folder/, ""));
      if (statSync(path, { throwIfNoEntry: false })?.isFile()) response.end(readFileSync(path));
      else response.writeHead(403).end();
    });
    return `${origin}/folder`;
  }

  test("serves a TF.js graph model by its folder", async () => {
    const sum = node("y", "AddV2", ["x", "w"], { T: type("FLOAT") });
    const nodes = [placeholder("x", "FLOAT", [1]), constant("w", "FLOAT", [1]), sum];
    const model = await tf.loadModel(await serveSecretively(writeTfjsModel(nodes, [floats("w", [1], [2])])));
    expect((await model.run({ x: [1] })).y.arraySync()).toEqual([3]);
  });

  test("serves a TF.js layers model by its folder", async () => {
    const layers = [
      { class_name: "Dense", config: { name: "d", units: 1, use_bias: false, batch_input_shape: [null, 1] } },
    ];
    const modelTopology = { model_config: { class_name: "Sequential", config: { name: "line", layers } } };
    const folder = writeTfjsModel([], [floats("d/kernel", [1, 1], [2])], { format: "layers-model", modelTopology });
    const model = await tf.keras.loadModel(await serveSecretively(folder));
    expect(model.getWeights()[0].arraySync()).toEqual([[2]]);
  });

  test("serves a SavedModel and its checkpoint by their folder, and a frozen graph", async () => {
    const url = await serveSecretively();
    expect((await tf.loadModel(`${url}/module`)).signatures).toHaveProperty("look_up");
    expect((await tf.loadModel(`${url}/frozen.pb`)).signatures).toHaveProperty("serving_default");
    const reader = await tf.train.loadCheckpoint(`${url}/module`);
    expect((await reader.getTensor("unused/.ATTRIBUTES/VARIABLE_VALUE")).arraySync()).toEqual([123, 123, 123, 123]);
  });

  test("is believed where nothing is found", async () => {
    const url = `${await serveSecretively()}/nothing`;
    for (const call of [tf.loadModel, tf.keras.loadModel, tf.train.latestCheckpoint, gfile.exists])
      await expectRejection(call(url), "PERMISSION_DENIED", /403/);
  });
});
