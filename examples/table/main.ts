// Tells a penguin's species from a row of a CSV file, with columns of both numbers and text.
// The data is the Palmer penguins (Kristen Gorman and the Palmer Station LTER; CC0).

import { fileURLToPath } from "node:url";
import * as tf from "tensorloom";

const { Concatenate, Dense, Normalization, StringLookup } = tf.keras.layers;

const measurement = { dtype: "float32", default: Number.NaN } as const;
const rows = tf.data.csvDataset(fileURLToPath(import.meta.resolve("@observablehq/sample-datasets/penguins.csv")), {
  columns: { species: "string", island: "string", culmen_length_mm: measurement, culmen_depth_mm: measurement },
});

const speciesIds = new StringLookup({ numOovIndices: 0 });
await speciesIds.adapt(rows.batch(64).map(({ species }) => species));

// Two penguins were not measured.
const examples = rows
  .filter((row) => !Number.isNaN(row.culmen_length_mm.item()))
  .map(({ species, island, culmen_length_mm, culmen_depth_mm }) => {
    const features = { bill: tf.stack([culmen_length_mm, culmen_depth_mm]), island: tf.reshape(island, [1]) };
    return [features, speciesIds.apply(species)] as const;
  })
  .cache()
  .shuffle(1000, { seed: 1, reshuffleEachIteration: false });
const [test, training] = [examples.take(80).batch(16), examples.skip(80).batch(16)];

const [scale, islands] = [new Normalization(), new StringLookup({ outputMode: "one_hot" })];
await scale.adapt(training.map(([{ bill }]) => bill));
await islands.adapt(training.map(([{ island }]) => island));

tf.random.setSeed(1);
const inputs = { bill: tf.keras.Input([2]), island: tf.keras.Input([1], { dtype: "string" }) };
const features = new Concatenate().apply([scale.apply(inputs.bill), islands.apply(inputs.island)]);
const hidden = new Dense(16, { activation: "relu" }).apply(features);
const outputs = new Dense(speciesIds.vocabularySize(), { activation: "softmax" }).apply(hidden);
const model = new tf.keras.Functional({ inputs, outputs });

const optimizer = new tf.keras.optimizers.Adam({ learningRate: 0.01 });
model.compile({ optimizer, loss: "sparse_categorical_crossentropy", metrics: ["accuracy"] });
await model.fit(training, { epochs: 10, verbose: 2 });
console.log(`test accuracy ${(await model.evaluate(test)).accuracy.toFixed(4)}`);

const scores = await model.predict({ bill: [[47.5, 14.2]], island: [["Biscoe"]] });
const [best] = await tf.argMax(scores, { axis: 1 }).data();
console.log(`a long, shallow bill on Biscoe: ${speciesIds.getVocabulary()[Number(best)]}`);
