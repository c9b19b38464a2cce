// TensorFlow and TensorBoard read what tf.data and tf.summary write, and the other way round.

import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { temporaryFolder } from "../support/process.ts";
import { runPython } from "../support/python.ts";

const { Dataset } = tf.data;

async function saveDatasets(folder: string): Promise<void> {
  const nested = Dataset.range(3).map((id) => [{ words: ["a", "é", ""].slice(0, Number(id.item()) + 1), id }, 0.5]);
  for (const compression of ["GZIP", "ZLIB", "SNAPPY"] as const)
    await nested.save(`${folder}/${compression}`, { compression });
  await nested.save(`${folder}/plain`);
  await nested.save(`${folder}/chunked`, { chunkSize: 2, compression: "SNAPPY" });
  const composite = [tf.sparse.fromDense(tf.tensor([0, 2])), tf.ragged.constant([[[1], []], [[2, 3]]])];
  await Dataset.fromTensors(composite).save(`${folder}/composite`);
  await Dataset.fromTensors(tf.range(0, 200_000)).save(`${folder}/large`, { compression: "SNAPPY" });
}

async function writeLog(folder: string): Promise<void> {
  const writer = tf.summary.createFileWriter(folder);
  tf.summary.scalar("loss", 2, { writer, step: 0 });
  await writer.flush();
  const scale = tf.variable(2);
  const options = { writer, step: 5 };
  tf.summary.scalar("loss", 0.25, options);
  tf.summary.histogram("weights", [0, 1, 1, 4], { ...options, buckets: 2 });
  tf.summary.image("picture", [[[[0], [1]]]], options);
  tf.summary.text("note", "**done**", options);
  tf.summary.graph(tf.function((x: tf.Tensor) => tf.multiply(x, scale)).getConcreteFunction(tf.tensor(1)), { writer });
  await writer.close();
}

test("saved datasets and logs pass between here and Python", async () => {
  const folder = temporaryFolder();
  await Promise.all([saveDatasets(folder), writeLog(`${folder}/log`)]);
  const answer = JSON.parse(await runPython(new URL("data.py", import.meta.url), [folder]));

  const nested = [["a"], ["a", "é"], ["a", "é", ""]].map((words, id) => [{ id, words }, 0.5]);
  const composite = [
    [
      [0, 2],
      [[[1], []], [[2, 3]]],
    ],
  ];
  expect(answer.datasets).toEqual({
    GZIP: nested,
    ZLIB: nested,
    SNAPPY: nested,
    plain: nested,
    chunked: nested,
    composite,
  });
  expect(answer.largeIsRight).toBe(true);
  const theirs = await (await Dataset.load<tf.Tensor<"int32">>(`${folder}/theirs`)).toArray();
  expect(theirs.map((row, i) => row.dataSync().filter((value, j) => value === i + j).length)).toEqual([1e5, 1e5, 1e5]);

  expect(answer.summaries).toEqual({
    loss: { plugin: "scalars", steps: [0, 5], last: 0.25 },
    weights: {
      plugin: "histograms",
      steps: [5],
      last: [
        [0, 2, 3],
        [2, 4, 1],
      ],
    },
    picture: { plugin: "images", steps: [5], last: ["2", "1", [[[0], [255]]]] },
    note: { plugin: "text", steps: [5], last: "**done**" },
  });
  expect(answer.ops).toEqual(expect.arrayContaining(["Placeholder", "ReadVariableOp", "Mul"]));
});
