import type { Handler } from "../../core/context.ts";
import { type DType, isHandle } from "../../core/dtypes.ts";
import { failedPrecondition, unimplemented } from "../../core/errors.ts";
import { formatShape, isFullyKnown, type PartialShape, type Shape } from "../../core/shape.ts";
import { type HostTensor, Tensor, type TensorInfo } from "../../core/tensor.ts";
import type { RemoteDevice } from "./device.ts";

/** Where a server holds a tensor. */
export interface Location {
  readonly device: RemoteDevice;
  readonly opId: bigint;
  readonly outputNum: number;
  readonly shape: PartialShape;
}

/** A tensor that a server holds, or will once its op has run. The server frees it when this object is collected. */
export class RemoteTensor<D extends DType = DType> extends Tensor<D> {
  /** The tensor's location. The promise rejects if the op that computes the tensor fails. */
  readonly location: Promise<Location>;
  device: RemoteDevice;
  /** Set for the results of a function that spans tasks, whose devices are unknown until it has run. */
  mayLieElsewhere = false;
  readonly #content: TensorInfo["content"];
  #fetching: Promise<HostTensor> | undefined;
  #fetched: HostTensor<D> | undefined;

  constructor({ dtype, shape, content }: TensorInfo, device: RemoteDevice, location: Promise<Location>) {
    super(dtype as D, shape);
    this.#content = content;
    this.device = device;
    this.location = location;
    // A failure is reported only if the tensor is read.
    location
      .then((found) => Object.assign(this, { device: found.device, partialShape: found.shape, mayLieElsewhere: false }))
      .catch(() => {});
  }

  override get handler(): Handler {
    return this.device.follower;
  }

  override get hasArrived(): boolean {
    return this.#fetched !== undefined;
  }

  #notHere(what: string): Error {
    return failedPrecondition(`This tensor's ${what} is on ${this.device.name}. Await its data() or array() first.`);
  }

  host(): HostTensor<D> {
    if (this.#fetched) return this.#fetched;
    throw this.#notHere("value");
  }

  override async settled(): Promise<HostTensor<D>> {
    if (isHandle(this.dtype)) throw unimplemented(`A ${this.dtype} tensor cannot leave ${this.device.name}.`);
    this.#fetching ??= this.device.work.fetch(this);
    try {
      this.#fetched = (await this.#fetching) as HostTensor<D>;
      return this.#fetched;
    } catch (error) {
      this.#fetching = undefined;
      throw error;
    }
  }

  override info(): TensorInfo {
    return { dtype: this.dtype, shape: this.partialShape, content: this.#content, value: this.#fetched };
  }

  override get dims(): Shape {
    if (isFullyKnown(this.partialShape)) return super.dims;
    throw this.#notHere("shape");
  }

  override get rank(): number {
    return (this.partialShape ?? this.dims).length;
  }

  override toString(): string {
    return this.#fetched?.toString() ?? `Tensor ${this.dtype} ${formatShape(this.partialShape)} on ${this.device.name}`;
  }
}
