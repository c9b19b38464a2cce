// One server of a cluster, and the context that it keeps for this process.

import type { MessageInitShape } from "@bufbuild/protobuf";
import { DeviceSpec } from "../../core/device-spec.ts";
import { messageOf, StatusError } from "../../core/errors.ts";
import {
  type ClusterDefSchema,
  ContextRequestSchema,
  ContextResponseSchema,
  CreateContextRequestSchema,
  type DeviceAttributes,
  EnqueueRequestSchema,
  EnqueueResponseSchema,
  GetStatusRequestSchema,
  GetStatusResponseSchema,
  type QueueItemSchema,
  type QueueResponse,
  type RemoteOperationSchema,
} from "../../formats/protos/eager_service_pb.ts";
import type { FunctionDef } from "../../formats/protos/function_pb.ts";
import type { Channel } from "./channel.node.ts";
import type { TaskAddress } from "./cluster-spec.ts";

export type RemoteOperation = MessageInitShape<typeof RemoteOperationSchema>;
type QueueItem = MessageInitShape<typeof QueueItemSchema>;

const EAGER_SERVICE = "/tensorflow.eager.EagerService";
const GET_STATUS = {
  path: "/tensorflow.WorkerService/GetStatus",
  request: GetStatusRequestSchema,
  response: GetStatusResponseSchema,
};
const CREATE = {
  path: `${EAGER_SERVICE}/CreateContext`,
  request: CreateContextRequestSchema,
  response: ContextResponseSchema,
};
const ENQUEUE = { path: `${EAGER_SERVICE}/Enqueue`, request: EnqueueRequestSchema, response: EnqueueResponseSchema };
const KEEP_ALIVE = {
  path: `${EAGER_SERVICE}/KeepAlive`,
  request: ContextRequestSchema,
  response: ContextResponseSchema,
};
const CLOSE = { ...KEEP_ALIVE, path: `${EAGER_SERVICE}/CloseContext` };

/** A server frees all that it holds for a client that has been silent for this long. */
const ABANDONED_AFTER_SECONDS = 3600n;
/**
 * A task is lost after this many consecutive failed health checks. A single one may be due to a pause in this process.
 */
const MAX_MISSES = 2;

export const nameOfTask = ({ job, task }: Pick<DeviceSpec, "job" | "task">): string =>
  new DeviceSpec({ job, replica: 0, task }).toString();

export class RemoteTask {
  readonly name: string;
  /** Settles when all the work that has been given to this task has ended. */
  idle: Promise<unknown> = Promise.resolve();
  readonly #address: TaskAddress;
  readonly #channel: Channel;
  readonly #contextId: bigint;
  readonly #timeoutMs: number;
  readonly #functions = new Set<string>();
  /** The running calls, on any task, that depend on this task. */
  readonly #dependents = new Set<AbortController>();
  #releases: QueueItem[] = [];
  #heartbeat: ReturnType<typeof setTimeout> | undefined;
  #fault: StatusError | undefined;

  constructor(address: TaskAddress, channel: Channel, contextId: bigint, timeoutMs: number) {
    this.name = nameOfTask(address);
    this.#address = address;
    this.#channel = channel;
    this.#contextId = contextId;
    this.#timeoutMs = timeoutMs;
  }

  /**
   * Waits for the server, and lists its devices. They are named by the cluster spec, not by the server's own job name.
   */
  async listDevices(timeoutMs: number, signal?: AbortSignal): Promise<DeviceAttributes[]> {
    const { deviceAttributes } = await this.#channel.call(GET_STATUS, {}, { timeoutMs, signal, waitForReady: true });
    const own = DeviceSpec.fromString(this.name);
    return deviceAttributes.map((device) => ({ ...device, name: `${DeviceSpec.fromString(device.name).merge(own)}` }));
  }

  async start(
    cluster: MessageInitShape<typeof ClusterDefSchema>,
    devices: DeviceAttributes[],
    timeoutMs: number,
  ): Promise<void> {
    const request = {
      serverDef: { cluster, jobName: this.#address.job, taskIndex: this.#address.task, protocol: "grpc" },
      keepAliveSecs: ABANDONED_AFTER_SECONDS,
      clusterDeviceAttributes: devices,
      contextId: this.#contextId,
    };
    await this.#channel.call(CREATE, request, { timeoutMs });
    this.#watch(0);
  }

  /** Runs the health checks. Calls have no deadline, since an op may take hours, so only these detect a lost server. */
  #watch(misses: number): void {
    const interval = this.#timeoutMs / (2 * MAX_MISSES + 1);
    const check = async (): Promise<void> => {
      try {
        await this.#channel.call(KEEP_ALIVE, { contextId: this.#contextId }, { timeoutMs: 2 * interval });
        this.#watch(0);
      } catch (cause) {
        if (misses + 1 < MAX_MISSES) return this.#watch(misses + 1);
        const code = (cause as StatusError).code === "DEADLINE_EXCEEDED" ? "DEADLINE_EXCEEDED" : "UNAVAILABLE";
        const advice = "Its tensors and variables are lost; close the cluster and connect again.";
        this.#fail(new StatusError(code, `The server has stopped answering. ${advice} ${messageOf(cause)}`, { cause }));
      }
    };
    if (!this.#fault) this.#heartbeat = setTimeout(check, misses > 0 ? 0 : interval).unref();
  }

  #fail(fault: StatusError): void {
    this.#fault ??= fault;
    clearTimeout(this.#heartbeat);
    for (const dependant of this.#dependents) dependant.abort(this.#failure());
  }

  /** A new error each time, since callers add to its message. */
  #failure(): StatusError | undefined {
    return this.#fault && new StatusError(this.#fault.code, this.#fault.message, { cause: this.#fault.cause });
  }

  async #send(queue: QueueItem[], partners: readonly RemoteTask[] = []): Promise<QueueResponse[]> {
    const [controller, tasks] = [new AbortController(), [this, ...partners]];
    const lost = tasks.find((task) => task.#fault);
    if (lost) throw lost.#failure();
    for (const task of tasks) task.#dependents.add(controller);
    try {
      const request = { contextId: this.#contextId, queue };
      return (await this.#channel.call(ENQUEUE, request, { signal: controller.signal })).queueResponse;
    } finally {
      for (const task of tasks) task.#dependents.delete(controller);
    }
  }

  /**
   * Runs an operation. `library` has the functions that it calls, and `partners` are the other tasks that take part.
   */
  async run(
    operation: RemoteOperation,
    library: readonly FunctionDef[] = [],
    partners?: readonly RemoteTask[],
  ): Promise<QueueResponse> {
    const fresh = library.filter(({ signature }) => !this.#functions.has(signature?.name as string));
    if (fresh.length > 0)
      await this.#send(fresh.map((functionDef) => ({ item: { case: "registerFunction", value: { functionDef } } })));
    for (const { signature } of fresh) this.#functions.add(signature?.name as string);
    return (await this.#send([{ item: { case: "operation", value: operation } }], partners))[0];
  }

  /** Frees a tensor on the server. Finalizers run in bursts, and each burst is sent as one call. */
  release(opId: bigint, outputNum: number): void {
    if (this.#releases.push({ item: { case: "handleToDecref", value: { opId, outputNum } } }) > 1) return;
    queueMicrotask(() => {
      const releases = this.#releases;
      this.#releases = [];
      // If the server is unreachable, it frees the whole context after its timeout.
      this.#send(releases).catch(() => {});
    });
  }

  /** Frees all that the server holds for this process. Work in flight fails with `reason`. */
  async close(reason: StatusError): Promise<void> {
    const isAlive = !this.#fault;
    this.#fail(reason);
    if (isAlive)
      await this.#channel.call(CLOSE, { contextId: this.#contextId }, { timeoutMs: this.#timeoutMs }).catch(() => {});
    this.#channel.close();
  }
}
