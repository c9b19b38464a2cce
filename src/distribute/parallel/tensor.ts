import type { DType } from "../../core/dtypes.ts";
import { dtypes } from "../../core/dtypes.ts";
import { failedPrecondition } from "../../core/errors.ts";
import { formatShape, MAX_RANK, type PartialShape } from "../../core/shape.ts";
import { type HostTensor, Tensor, type TensorInfo } from "../../core/tensor.ts";
import type { ParallelHandler } from "./handler.ts";

/** The sizes on which all the shapes agree. */
function commonShape([first, ...others]: readonly PartialShape[]): PartialShape {
  if (!first || others.some((shape) => shape?.length !== first.length)) return null;
  return first.map((size, axis) => (others.every((shape) => shape?.[axis] === size) ? size : -1));
}

function areEqual(a: HostTensor, b: HostTensor): boolean {
  if (`${a.dims}` !== `${b.dims}`) return false;
  if (!dtypes[a.dtype].array) return a.dtype === "string" && a.storage.join(";") === b.storage.join(";");
  const other = b.rawBytes();
  return a.rawBytes().every((byte, i) => byte === other[i]);
}

/** One tensor on each of a parallel device's components. It can be read only where they are all equal. */
export class ParallelTensor<D extends DType = DType> extends Tensor<D> {
  readonly device: ParallelHandler;
  readonly components: readonly Tensor<D>[];

  constructor(device: ParallelHandler, components: readonly Tensor<D>[]) {
    super(components[0].dtype, commonShape(components.map(({ partialShape }) => partialShape)));
    [this.device, this.components] = [device, components];
  }

  override get handler(): ParallelHandler {
    return this.device;
  }

  override get hasArrived(): boolean {
    return false;
  }

  #common([first, ...others]: readonly HostTensor<D>[]): HostTensor<D> {
    if (others.every((other) => areEqual(first, other))) return first;
    throw failedPrecondition("The components of this parallel tensor differ, so it has no one value. Unpack it.");
  }

  host(): HostTensor<D> {
    return this.#common(this.components.map((component) => component.host()));
  }

  override async settled(): Promise<HostTensor<D>> {
    return this.#common(await Promise.all(this.components.map((component) => component.settled())));
  }

  /** Shapes and axes that all the components share stay known. */
  override info(): TensorInfo {
    const infos = this.components.map((component) => component.info());
    const [{ value, content }] = infos;
    const isShared = infos.every(
      ({ value: own }) => own && value && own.size <= MAX_RANK && !own.isOnDevice && areEqual(value, own),
    );
    return { dtype: this.dtype, shape: this.partialShape, content, value: isShared ? value : undefined };
  }

  override keep(): void {
    for (const component of this.components) component.keep();
  }

  override toString(): string {
    const parts = this.components.map((component, i) => `${this.device.components[i]}: ${component}`);
    return [`Parallel tensor ${this.dtype} ${formatShape(this.partialShape)}`, ...parts].join("\n");
  }
}
