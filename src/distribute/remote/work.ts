// Sends ops to a cluster's servers in the program's order. Work on different tasks runs at the same time.

import { attr } from "../../core/attrs.ts";
import { blame, internal, invalidArgument } from "../../core/errors.ts";
import type { Effect } from "../../core/queue.ts";
import type { HostTensor, Tensor, TensorInfo } from "../../core/tensor.ts";
import { attrToProto } from "../../formats/attr-value.ts";
import type { FunctionDef } from "../../formats/protos/function_pb.ts";
import {
  dtypeToProto,
  shapeFromProto,
  shapeToProto,
  tensorFromProto,
  tensorToProto,
} from "../../formats/tensor-proto.ts";
import type { RemoteDevice } from "./device.ts";
import type { RemoteOperation, RemoteTask } from "./task.ts";
import { type Location, RemoteTensor } from "./tensor.ts";

/** An op, or a call of a function. */
export interface RemoteJob {
  /** The job's name in error messages. */
  readonly label: string;
  readonly operation: Pick<RemoteOperation, "name" | "attrs" | "isFunction">;
  readonly inputs: readonly Tensor[];
  readonly outputs: readonly TensorInfo[];
  readonly effect: Effect | undefined;
  readonly library?: readonly FunctionDef[];
  /** The devices that a function's nodes request. */
  readonly partners?: readonly RemoteDevice[];
}

type Input = NonNullable<RemoteOperation["opInputs"]>[number];

/** An op with this id returns its results in the response. */
const RETURN_RESULTS = -1n;
/** Protocol buffers are limited to 2 GiB, and a message has other fields too. */
const MAX_SENT_BYTES = 2 ** 31 - 2 ** 20;

function inputAt({ device, opId, outputNum }: Location, { dtype, content }: TensorInfo): Input {
  const held = dtype === "resource" && content ? [content] : [];
  const value = {
    opId,
    outputNum,
    device: device.name,
    opDevice: device.name,
    dtype: dtypeToProto(dtype),
    resourceDtypesAndShapes: held.map((entry) => ({
      dtype: dtypeToProto(entry.dtype),
      shape: shapeToProto(entry.shape),
    })),
  };
  return { item: { case: "remoteHandle", value } };
}

function inputOf(tensor: HostTensor): Input {
  if (tensor.dtype !== "string" && tensor.rawBytes().length > MAX_SENT_BYTES)
    throw invalidArgument(`a tensor of ${tensor.rawBytes().length} bytes is beyond the 2 GiB that one call can send.`);
  return { item: { case: "tensor", value: tensorToProto(tensor) } };
}

const ignore = (): void => {};

export class ClusterWork {
  readonly devices = new Map<string, RemoteDevice>();
  #lastOpId = 0n;
  /**
   * The error of a failed write that has not been reported yet. Later effects fail with it, since the state is wrong.
   */
  #unreported: unknown;
  readonly #releaser = new FinalizationRegistry<Location>(({ device, opId, outputNum }) =>
    device.task.release(opId, outputNum),
  );

  owns(tensor: Tensor): tensor is RemoteTensor {
    return tensor instanceof RemoteTensor && tensor.device.work === this;
  }

  /** Returns pending results at once. The job starts when every task that it uses has finished its earlier work. */
  submit(device: RemoteDevice, job: RemoteJob): RemoteTensor[] {
    const holders = job.inputs.flatMap((input) => (this.owns(input) ? input.device : []));
    const tasks = new Set([device, ...holders, ...(job.partners ?? [])].map(({ task }) => task));
    const locations = Promise.all([...tasks].map(({ idle }) => idle)).then(() => this.#run(device, job, [...tasks]));
    const ended = locations.then(ignore, ignore);
    for (const task of tasks) task.idle = ended;
    return job.outputs.map((info, i) => {
      const location = locations.then((all) => {
        this.#releaser.register(tensor, all[i]);
        return all[i];
      });
      const tensor: RemoteTensor = new RemoteTensor(info, device, location);
      tensor.mayLieElsewhere = tasks.size > 1 && job.operation.isFunction === true;
      return tensor;
    });
  }

  async #run(device: RemoteDevice, job: RemoteJob, tasks: readonly RemoteTask[]): Promise<Location[]> {
    try {
      if (job.effect && this.#unreported) throw this.#unreported;
      const opInputs = await Promise.all(
        job.inputs.map(async (input) =>
          this.owns(input) ? inputAt(await input.location, input.info()) : inputOf(await input.settled()),
        ),
      );
      const opId = ++this.#lastOpId;
      const response = await device.task
        .run({ ...job.operation, id: opId, device: device.name, opInputs }, job.library, tasks)
        .catch((error) => Promise.reject(blame(error, job.label)));
      return job.outputs.map((_, outputNum) => ({
        device: this.devices.get(response.device[outputNum]) ?? device,
        opId,
        outputNum,
        shape: shapeFromProto(response.shape[outputNum]),
      }));
    } catch (error) {
      if (job.effect === "write") this.#unreported ??= error;
      throw error;
    }
  }

  /** A tensor never changes, so a read waits for nothing but the op that made it. */
  async fetch(tensor: RemoteTensor): Promise<HostTensor> {
    try {
      const location = await tensor.location;
      const { tensor: values } = await location.device.task.run({
        id: RETURN_RESULTS,
        name: "Identity",
        attrs: { T: attrToProto(tensor.dtype, attr.type()) },
        device: location.device.name,
        opInputs: [inputAt(location, tensor.info())],
      });
      if (values.length !== 1) throw internal(`${location.device.name} sent ${values.length} tensors for one.`);
      return tensorFromProto(values[0]);
    } catch (error) {
      if (error === this.#unreported) this.#unreported = undefined;
      throw error;
    }
  }

  async wait(): Promise<void> {
    await Promise.all([...this.devices.values()].map(({ task }) => task.idle));
    const error = this.#unreported;
    this.#unreported = undefined;
    if (error) throw error;
  }
}
