// What each rank runs. The first argument names the scenario, and the rank's findings go to a file in the second.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import * as tf from "tensorloom";
import { customLoop, tasks, train } from "../../distribute/models.ts";

const [scenario, folder] = process.argv.slice(2);
const cluster = await tf.distribute.connect();
const { rank } = cluster;
const strategy = new tf.distribute.MultiWorkerMirroredStrategy({ bytesPerPack: 64 });
const { BackupAndRestore, CSVLogger } = tf.keras.callbacks;

const report = (findings: unknown): void => writeFileSync(join(folder, `${rank}.json`), JSON.stringify(findings));
const failureOf = (promise: Promise<unknown>): Promise<unknown> =>
  promise.then(
    () => "no failure",
    ({ code, message }) => `${code} ${message}`,
  );

/** Each rank starts from other weights, and would shuffle in another way. */
const trainHere = (make: typeof tasks.dense, options?: tf.keras.FitOptions): Promise<number[]> =>
  train(() => strategy.scope(make), 1 + rank, options);

async function collectives(): Promise<unknown> {
  const text = async (tensor: Promise<tf.Tensor>): Promise<string> => `${(await tensor).dataSync()}`;
  const real = ["float16", "bfloat16", "float32", "float64", "int8", "int16", "int32", "int64"] as const;
  const reduced = [...real, "uint8", "uint16", "uint32", "uint64"].flatMap((dtype) =>
    (["sum", "mean", "min", "max", "product"] as const).map((op) =>
      text(cluster.allReduce(tf.tensor([rank + 2], { dtype: dtype as tf.DType }), op)),
    ),
  );
  const big = rank === 1 ? 2n ** 63n : 1n;
  return {
    reduced: await Promise.all(reduced),
    wrapped: await text(cluster.allReduce(tf.tensor(new Uint8Array(100).fill(100), { dtype: "uint8" }))),
    unsigned: await text(cluster.allReduce(tf.tensor([big], { dtype: "uint64" }), "max")),
    nan: await text(cluster.allReduce(tf.tensor([0, 1, 2].map((i) => (i === rank ? Number.NaN : 1))), "min")),
    complex: await text(cluster.allReduce(tf.tensor([{ real: rank, imag: 1 }], { dtype: "complex64" }), "product")),
    broadcast: await text(cluster.broadcast(tf.tensor([rank, 7]), { root: 1 })),
    gathered: await text(cluster.allGather(tf.fill([rank, 2], rank))),
    shape: await failureOf(cluster.allReduce(tf.ones([rank === 2 ? 4 : 3]))),
    kind: await failureOf(rank === 1 ? cluster.barrier() : cluster.allGather(tf.ones([1]))),
    left: rank === 1 ? "" : await failureOf(cluster.barrier()),
  };
}

/** Rank 1 dies in the middle of the second epoch. Only rank 0's folder gets a backup. */
function resumable(dies: boolean): Promise<number[]> {
  let steps = 0;
  const killer = { onTrainBatchEnd: () => dies && rank === 1 && ++steps === 7 && process.kill(process.pid, "SIGKILL") };
  const backup = new BackupAndRestore(join(folder, `backup-${rank}`), { saveFreq: 3 });
  const counter = {
    onTrainBatchBegin: () => writeFileSync(join(folder, `steps-${rank}`), "x", { flag: dies ? "w" : "a" }),
  };
  return trainHere(tasks.dense, { callbacks: [killer, backup, counter] });
}

const scenarios: Record<string, () => Promise<unknown>> = {
  train: async () => ({
    dense: await trainHere(tasks.dense, { verbose: 2, callbacks: [new CSVLogger(join(folder, `${rank}.csv`))] }),
    masked: await trainHere(tasks.masked),
    summed: await trainHere(tasks.summed),
    custom: await customLoop(strategy, 0.5 + rank),
  }),
  collectives,
  die: () => resumable(true),
  resume: () => resumable(false),
  async stuck() {
    if (rank === 1) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);
    let hasTurned = false;
    setTimeout(() => (hasTurned = true));
    await tf.distribute.connect({ timeoutMs: 300 });
    return [await failureOf(cluster.barrier()), hasTurned];
  },
};

report(await scenarios[scenario]());
