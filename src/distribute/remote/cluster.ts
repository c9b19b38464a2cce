import { DeviceSpec } from "../../core/device-spec.ts";
import { alreadyExists, failedPrecondition } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import { checkSignal } from "../../core/suspension.ts";
import { foreignDevices } from "../../graph/foreign-devices.ts";
import { checkMilliseconds } from "../milliseconds.ts";
import { openChannel } from "./channel.node.ts";
import { type ClusterSpec, type TaskAddress, tasksOf, tasksOfEnvironment } from "./cluster-spec.ts";
import { RemoteDevice } from "./device.ts";
import { ClusterLibrary } from "./library.ts";
import { nameOfTask, RemoteTask } from "./task.ts";
import { ClusterWork } from "./work.ts";

export interface RemoteClusterOptions {
  /** How long to wait for the servers to come up. 60,000 by default. */
  readonly connectTimeoutMs?: number;
  /** A server that stops answering fails the work on it within this time. 30,000 by default. */
  readonly timeoutMs?: number;
  /** Stops the wait for the servers. */
  readonly signal?: AbortSignal;
}

/** A connection to TensorFlow servers. Until it is closed, `tf.device` can choose their devices. */
export interface RemoteCluster {
  /** Full names, such as `/job:worker/replica:0/task:0/device:CPU:0`. */
  readonly devices: readonly string[];
  /**
   * Waits for all the work so far. It rejects if an assignment or another effect failed, unless a read has reported
   * that.
   */
  wait(): Promise<void>;
  /** Cancels the running work, and frees all the tensors and variables that the servers hold for this process. */
  close(): Promise<void>;
}

function clusterDefOf(addresses: readonly TaskAddress[]) {
  const job = [...new Set(addresses.map(({ job: name }) => name))].map((name) => ({
    name,
    tasks: Object.fromEntries(addresses.flatMap(({ job, task, address }) => (job === name ? [[task, address]] : []))),
  }));
  return { job };
}

function refuseConnected(addresses: readonly TaskAddress[]): void {
  const taken = addresses.find(({ job }) => [...foreignDevices].some(({ spec }) => spec.job === job));
  if (taken) throw alreadyExists(`A cluster with the job ${taken.job} is connected already. Close it first.`);
}

/** Connects to running `tf.distribute.Server`s: those of the spec, or else those of `TF_CONFIG`. */
export async function connectToCluster(spec?: ClusterSpec, options: RemoteClusterOptions = {}): Promise<RemoteCluster> {
  checkOptions("connectToCluster", options, ["connectTimeoutMs", "timeoutMs", "signal"]);
  const addresses = spec === undefined ? tasksOfEnvironment() : tasksOf(spec);
  const connectTimeoutMs = checkMilliseconds(options.connectTimeoutMs ?? 60_000, "connectTimeoutMs");
  const timeoutMs = checkMilliseconds(options.timeoutMs ?? 30_000, "timeoutMs");
  refuseConnected(addresses);

  const [contextId] = crypto.getRandomValues(new BigUint64Array(1));
  const tasks = await Promise.all(
    addresses.map(async (at) => {
      const channel = await openChannel(at.address, `${nameOfTask(at)} at ${at.address}`);
      return new RemoteTask(at, channel, contextId, timeoutMs);
    }),
  );
  const [work, library] = [new ClusterWork(), new ClusterLibrary()];
  const close = async (): Promise<void> => {
    for (const device of work.devices.values()) foreignDevices.delete(device);
    await Promise.all(tasks.map((task) => task.close(failedPrecondition(`The connection to ${task.name} is closed.`))));
  };

  try {
    const listed = await Promise.all(tasks.map((task) => task.listDevices(connectTimeoutMs, options.signal)));
    await Promise.all(tasks.map((task) => task.start(clusterDefOf(addresses), listed.flat(), connectTimeoutMs)));
    refuseConnected(addresses);
    for (const [i, task] of tasks.entries()) {
      for (const { name } of listed[i])
        work.devices.set(name, new RemoteDevice(DeviceSpec.fromString(name), task, work, library));
    }
  } catch (error) {
    await close();
    checkSignal(options.signal);
    throw error;
  }
  for (const device of work.devices.values()) foreignDevices.add(device);
  return { devices: [...work.devices.keys()], wait: () => work.wait(), close };
}
