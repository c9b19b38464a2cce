import * as tf from "tensorloom";

class Counter extends tf.Module {
  count = new tf.Variable(0n, { dtype: "int64" });
}

const checkpoint = new tf.train.Checkpoint({ counter: new Counter() });
checkpoint.objects.counter.count.item() satisfies bigint;
new tf.train.CheckpointManager(checkpoint, new URL("file:///run"));
// @ts-expect-error: a number cannot be restored in place
new tf.train.Checkpoint({ step: 1 });

for await (const record of tf.data.tfRecordDataset("file", { compression: "GZIP" })) record.item() satisfies string;
// @ts-expect-error: TensorFlow's names are in capitals
tf.data.tfRecordDataset("file", { compression: "gzip" });
// @ts-expect-error: a record is bytes or text
new tf.io.TFRecordWriter("file").write(tf.tensor(1));
