// Uses `require`, and checks that `import` and the subpaths give the very same classes.

const { strictEqual } = require("node:assert");
const tf = require("tensorloom");

async function main() {
  strictEqual((await import("tensorloom")).Tensor, tf.Tensor);
  strictEqual(require("tensorloom/keras").Sequential, tf.keras.Sequential);
  strictEqual((await import("tensorloom/keras")).layers.Dense, tf.keras.layers.Dense);
  strictEqual((await import("tensorloom/io")).readNpz, tf.io.readNpz);
  strictEqual(require("tensorloom/data").tfRecordDataset, tf.data.tfRecordDataset);
  const { doJob } = await import("./job.mjs");
  console.log(JSON.stringify(await doJob(tf, ...JSON.parse(process.argv[2]))));
}

main();
