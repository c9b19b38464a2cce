// What a user's program does, in Node or in a page. Each part reaches code that a package or a bundle could lose.

/** Runs the SavedModel `module` of the fixtures. */
export async function runModel(tf, location, x) {
  const model = await tf.loadModel(location);
  const { y } = await model.run({ x: tf.tensor(x) });
  return y.array();
}

/** Fits a line in batches that the threads share, and gives its largest error after a trip through a Keras file. */
export async function fitLine(tf) {
  const [rows, columns] = [2048, 256];
  tf.random.setSeed(1);
  const x = tf.random.normal([rows, columns]);
  const slopes = tf.random.uniform([columns, 4]);
  const model = new tf.keras.Sequential([tf.keras.Input([columns]), new tf.keras.layers.Dense(4)]);
  model.compile({ optimizer: new tf.keras.optimizers.SGD({ learningRate: 1 }), loss: "mse" });
  await model.fit(x, tf.matmul(x, slopes), { epochs: 14, batchSize: 1024 });
  await model.save("ram://line.keras");
  const loaded = await tf.keras.loadModel("ram://line.keras");
  return tf.reduceMax(tf.abs(tf.subtract(loaded.getWeights()[0], slopes))).array();
}

/** One red pixel. */
const GIF = "R0lGODlhAQABAIAAAP8AAAAAACwAAAAAAQABAAACAkQBADs=";

export async function useLibraries(tf) {
  const grey = tf.cast(tf.fill([8, 8, 3], 128), "uint8");
  const firstPixel = async (image) => [...(await image.data()).slice(0, 3)];
  const gzipped = new Blob(["packed"]).stream().pipeThrough(new CompressionStream("gzip"));
  const packed = new Uint8Array(await new Response(gzipped).arrayBuffer());
  const archive = await tf.io.encodeNpz({ pair: tf.tensor([1, 2]) }, { compress: true });
  const text = async (tensor) => new TextDecoder().decode((await tensor.bytes())[0]);
  return {
    png: await firstPixel(tf.image.decodePng(tf.image.encodePng(grey))),
    jpeg: await firstPixel(tf.image.decodeJpeg(tf.image.encodeJpeg(grey))),
    gif: await firstPixel(tf.image.decodeGif(Uint8Array.from(atob(GIF), (letter) => letter.charCodeAt(0)))),
    regex: await text(tf.strings.regexReplace("a1b22", "[0-9]+", "#")),
    gzip: await text(tf.io.decodeCompressed(packed, { compressionType: "GZIP" })),
    zip: await (await tf.io.readNpz(archive)).pair.array(),
  };
}

export async function doJob(tf, location, x) {
  await tf.ready();
  const y = await runModel(tf, location, x);
  return { backend: tf.backend(), y, error: await fitLine(tf), libraries: await useLibraries(tf) };
}
