import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import * as tf from "../../src/index.ts";
import { farthest, tasks, train } from "../distribute/models.ts";
import { expectClose } from "../support/expect.ts";
import { temporaryFolder } from "../support/process.ts";
import { pythonPath } from "../support/python.ts";
import { seededTensor } from "../support/random.ts";
import { freePorts, HOST } from "./storage/loopback.ts";

let addresses: string[];
let servers: ChildProcess[];
let cluster: tf.distribute.RemoteCluster;

const on = <T>(task: number, body: () => T): T => tf.device(`/job:worker/task:${task}`, body);
const here = async (tensor: tf.Tensor) => tf.tensor((await tensor.array()) as any, { dtype: tensor.dtype });

beforeAll(async () => {
  addresses = (await freePorts(2)).map((port) => `${HOST}:${port}`);
  const script = fileURLToPath(new URL("remote_server.py", import.meta.url));
  servers = addresses.map((_, task) =>
    spawn(pythonPath(), [script, `${task}`, ...addresses], { stdio: ["pipe", "ignore", "ignore"] }),
  );
  vi.stubEnv(
    "TF_CONFIG",
    JSON.stringify({ cluster: { chief: ["127.0.0.1:1"], worker: addresses }, task: { type: "chief" } }),
  );
  cluster = await tf.distribute.connectToCluster(undefined, { connectTimeoutMs: 200_000, timeoutMs: 5000 });
}, 300_000);

afterAll(async () => {
  vi.unstubAllEnvs();
  await cluster?.close();
  for (const server of servers) server.kill("SIGKILL");
});

test("the servers' devices can be chosen, and one that they lack is refused", async () => {
  expect(cluster.devices).toEqual([0, 1].map((task) => `/job:worker/replica:0/task:${task}/device:CPU:0`));
  expect(tf.listDevices()).toEqual(expect.arrayContaining([...cluster.devices]));
  expect(() => on(2, () => 0)).toThrow(/no device \/job:worker\/task:2/);
  await expect(tf.distribute.connectToCluster({ worker: addresses })).rejects.toMatchObject({ code: "ALREADY_EXISTS" });
});

test("a product stays on its server until it is read, and moves between servers", async () => {
  const [a, b] = [seededTensor([300, 40], 1), seededTensor([40, 50], 2)];
  const product = on(0, () => tf.matmul(a, b));
  const doubled = on(1, () => tf.add(product, product));
  const sum = tf.reduceSum(doubled, { axis: 0 });
  expect([product.shape, sum.shape]).toEqual([[300, 50], [50]]);
  expect(`${sum}`).toContain("/task:1/");
  expect(() => product.dataSync()).toThrow(/is on \/job:worker\/replica:0\/task:0.*Await/);
  expectClose(await here(product), tf.matmul(a, b), { atol: 1e-4 });
  expectClose(await here(sum), tf.reduceSum(tf.multiply(tf.matmul(a, b), 2), { axis: 0 }), { atol: 1e-3 });

  const local = tf.device("/job:localhost", () => tf.negative(on(1, () => tf.exp(tf.zeros([2])))));
  expect(`${local}`).not.toContain("/job:worker");
  expect(await local.array()).toEqual([-1, -1]);
});

test("strings, shapes that depend on data, and large tensors make the round trip", async () => {
  expect(await on(0, () => tf.strings.upper(tf.tensor(["ab", "c"]))).array()).toEqual(["AB", "C"]);
  const positions = on(1, () => tf.where(tf.greater(tf.tensor([1, -1, 2]), 0)));
  expect(await positions.array()).toEqual([[0n], [2n]]);
  expect(positions.shape).toEqual([2, 1]);
  const large = await on(0, () => tf.add(tf.zeros([3_000_000]), 2)).data();
  expect([large.length, large.at(-1)]).toEqual([3_000_000, 2]);
});

test("a variable lives on a server, is updated in order from anywhere, and is checkpointed", async () => {
  const total = on(1, () => tf.variable([1, 2]));
  const before = total.read();
  total.assignAdd([10, 10]);
  on(0, () => total.assignAdd(tf.multiply(total, 2)));
  expect(() => total.dataSync()).toThrow(/another device/);
  expect([await before.array(), await total.array()]).toEqual([
    [1, 2],
    [33, 36],
  ]);

  const path = await new tf.train.Checkpoint({ total }).write(join(temporaryFolder(), "state"));
  const [local, remote] = [tf.variable([0, 0]), on(0, () => tf.variable([0, 0]))];
  for (const copy of [local, remote]) await new tf.train.Checkpoint({ total: copy }).restore(path);
  expect([local.arraySync(), await remote.array()]).toEqual([
    [33, 36],
    [33, 36],
  ]);
});

/** Two layers, each with its weights where `place` puts them. */
function network(place: <T>(layer: number, body: () => T) => T) {
  const weights = [
    [4, 8],
    [8, 1],
  ].map((shape, i) => place(i, () => tf.variable(seededTensor(shape, i + 1))));
  const loss = (x: tf.Tensor) => {
    const hidden = place(0, () => tf.tanh(tf.matmul(x, weights[0])));
    return place(1, () => tf.reduceMean(tf.square(tf.subtract(tf.matmul(hidden, weights[1]), 1))));
  };
  const step = (x: tf.Tensor, forward = loss) => {
    const tape = new tf.GradientTape();
    const value = tape.record(() => forward(x));
    for (const [i, gradient] of tape.gradient(value, weights).entries())
      weights[i].assignSub(tf.multiply(gradient as tf.Tensor, 0.1));
    return value;
  };
  return { weights, loss, step };
}

test.each(["eager", "traced", "traced under a tape"])(
  "training across both servers, %s, matches this process",
  async (mode) => {
    const [remote, local] = [network(on), network((_, body) => body())];
    const [traced, forward] = [tf.function((x: tf.Tensor) => remote.step(x)), tf.function(remote.loss)];
    const step =
      mode === "traced" ? traced : (x: tf.Tensor) => remote.step(x, mode === "eager" ? remote.loss : forward);
    for (let i = 0; i < 3; i++) {
      const x = seededTensor([16, 4], 10 + i);
      expectClose(await here(step(x)), local.step(x), { atol: 1e-5 });
    }
    for (const [i, weight] of remote.weights.entries())
      expectClose(await here(weight), local.weights[i].read(), { atol: 1e-5 });
  },
);

test("a function with a loop runs on a server, and one that holds a local variable still works", async () => {
  const power = tf.function((x: tf.Tensor, n: tf.Tensor) =>
    tf.whileLoop(
      (i: any) => tf.less(i, n),
      (i: any, p: any) => [tf.add(i, 1), tf.multiply(p, x)],
      [tf.tensor(0), x],
    ),
  );
  const [, result] = on(1, () => power(tf.tensor(2), tf.tensor(4))) as tf.Tensor[];
  expect(`${result}`).toContain("/task:1/");
  expect(await result.array()).toBe(32);

  const count = tf.variable(1);
  tf.function((x: tf.Tensor) => void count.assignAdd(tf.square(x) as any))(on(0, () => tf.add(1, 2)));
  expect(await count.array()).toBe(10);
});

test("a MirroredStrategy over both servers and this process trains as one device does", async () => {
  const strategy = new tf.distribute.MirroredStrategy({ devices: [...cluster.devices, "/job:localhost/device:CPU:0"] });
  const mirrored = await train(() => strategy.scope(tasks.dense), 1);
  expect(farthest(mirrored, await train(tasks.dense, 1))).toBeLessThan(1e-4);
});

test("a server's error has its code and the op's name, and a failed assignment is not lost", async () => {
  const row = () => on(0, () => tf.gather(tf.tensor([1, 2]), tf.tensor([5], { dtype: "int32" })));
  await expect(tf.add(row(), 1).data()).rejects.toMatchObject({
    code: "INVALID_ARGUMENT",
    message: expect.stringMatching(/^GatherV2: \/job:worker\/replica:0\/task:0 at .*5 is not in/s),
  });
  const value = on(0, () => tf.variable([7]));
  value.assign(row());
  await expect(value.data()).rejects.toThrow(/is not in/);
  expect(await value.array()).toEqual([7]);
  value.assign(row());
  await expect(cluster.wait()).rejects.toThrow(/is not in/);
});

test("a server frees the tensors that have been collected here", async () => {
  setFlagsFromString("--expose-gc");
  const collect = runInNewContext("gc");
  const { device, opId, outputNum } = await (on(0, () => tf.ones([4]).add(1)) as any).location;
  const handle = { opId, outputNum, device: device.name, opDevice: device.name, dtype: 1 };
  const read = () =>
    device.task.run({
      id: -1n,
      name: "Identity",
      attrs: { T: { value: { case: "type", value: 1 } } },
      opInputs: [{ item: { case: "remoteHandle", value: handle } }],
    });
  await vi.waitFor(
    async () => {
      collect();
      await expect(read()).rejects.toThrow(/Unable to find the relevant tensor/);
    },
    { timeout: 20_000 },
  );
});

test("a server that hangs is DEADLINE_EXCEEDED, one that is killed is UNAVAILABLE, and the other carries on", async () => {
  const stranded = on(1, () => tf.variable([1]));
  await cluster.wait();
  servers[1].kill("SIGSTOP");
  const spanning = tf.function(() => on(0, () => tf.add(stranded, 1)));
  await expect(on(0, spanning).data()).rejects.toMatchObject({
    code: "DEADLINE_EXCEEDED",
    message: expect.stringContaining(addresses[1]),
  });
  servers[1].kill("SIGCONT");

  await cluster.close();
  await expect(stranded.data()).rejects.toThrow();
  cluster = await tf.distribute.connectToCluster({ worker: addresses }, { timeoutMs: 5000 });
  const value = on(1, () => tf.variable([1]));
  await cluster.wait();
  servers[1].kill("SIGKILL");
  await once(servers[1], "exit");
  const unavailable = { code: "UNAVAILABLE", message: expect.stringContaining(addresses[1]) };
  await expect(value.data()).rejects.toMatchObject(unavailable);
  await expect(on(0, () => tf.add(value, 1)).data()).rejects.toMatchObject(unavailable);
  expect(await on(0, () => tf.add(1, 2)).array()).toBe(3);

  await cluster.close();
  const again = tf.distribute.connectToCluster({ worker: addresses }, { connectTimeoutMs: 300 });
  await expect(again).rejects.toMatchObject({ ...unavailable, code: "DEADLINE_EXCEEDED" });
});
