// Weights and preprocessing. `integration/keras-applications.test.ts` compares the architectures with Keras's.

import { createHash } from "node:crypto";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import * as tf from "../../src/index.ts";
import { fetchPublished } from "../../src/keras/applications/download.node.ts";
import { expectClose, expectRejection } from "../support/expect.ts";
import { temporaryFolder } from "../support/process.ts";

const { applications } = tf.keras;

test("ImageNet's weights are downloaded once, and checked", async () => {
  const options = { includeTop: false, alpha: 0.25, inputShape: [32, 32, 3] };
  const [home, original, requests] = [
    temporaryFolder(),
    await applications.MobileNet({ ...options, weights: null }),
    [] as unknown[],
  ];
  await original.saveWeights(join(home, "served.weights.h5"));
  const served = readFileSync(join(home, "served.weights.h5"));
  const server = createServer((request, response) => {
    requests.push(request.url);
    response.setHeader("content-length", served.length).end(served);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  vi.stubEnv("KERAS_HOME", home);
  vi.stubEnv("TENSORLOOM_KERAS_MIRROR", `http://127.0.0.1:${(server.address() as AddressInfo).port}`);
  onTestFinished(() => {
    vi.unstubAllEnvs();
    server.close();
  });

  const model = await applications.MobileNet(options);
  expectClose(model.weights[0], original.weights[0]);
  expect(new Set(requests)).toEqual(
    new Set(["/tensorflow/keras-applications/mobilenet/mobilenet_2_5_224_tf_no_top.h5"]),
  );

  const file = { path: "checked.h5", checksum: createHash("sha256").update(served).digest("hex") };
  const local = await fetchPublished(file);
  const count = requests.length;
  await fetchPublished(file);
  expect(requests.length).toBe(count);
  writeFileSync(local, "damaged");
  expect(readFileSync(await fetchPublished(file)).equals(served)).toBe(true);
  await expectRejection(fetchPublished({ path: "other.h5", checksum: "0".repeat(32) }), "DATA_LOSS", /checksum/);
  expect(existsSync(join(home, "models/other.h5"))).toBe(false);
  await expectRejection(applications.ResNet50({ classes: 2 }), "INVALID_ARGUMENT", /1000 classes/);
  await expectRejection(applications.ResNet50({ alpha: 2 }), "INVALID_ARGUMENT", /no option "alpha"/);
});

test("each family prepares its input as it was trained", () => {
  const pixel = [[255, 0, 127.5]];
  expectClose(applications.resnet50.preprocessInput(pixel), [127.5 - 103.939, -116.779, 255 - 123.68]);
  expectClose(applications.xception.preprocessInput(pixel), [1, -1, 0]);
  expectClose(applications.densenet.preprocessInput(pixel), [0.515 / 0.229, -0.456 / 0.224, 0.094 / 0.225]);
});
