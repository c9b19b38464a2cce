// TF.js's interface to a back end: its data ids and their reference counts, and the registration of its kernels.

import * as tfjs from "@tensorflow/tfjs-core";
import { EAGER, inContext } from "../core/context.ts";
import type { Storage } from "../core/dtypes.ts";
import { blank, fromStrings } from "../core/elements.ts";
import { blame, failedPrecondition } from "../core/errors.ts";
import { onCpu } from "../core/placement.ts";
import { sizeOf } from "../core/shape.ts";
import type { HostTensor } from "../core/tensor.ts";
import { checkGather } from "./kernels/checks.ts";
import { onRanks } from "./kernels/immediate.ts";
import { immediateKernels, recordedKernels } from "./kernels/index.ts";
import { type KernelInputs, runKernel, type TfjsKernel } from "./kernels/kernel.ts";
import { KernelRecorder } from "./recorder.ts";
import { signatureOf } from "./signatures.ts";
import { LazyValue } from "./values.ts";

type DataId = tfjs.TensorInfo["dataId"];
type Elements = tfjs.backend_util.BackendValues;

/** A copy, since the program may fill its array again before the calls that read it have run. */
function tensorOf(values: Elements, shape: readonly number[], dtype: tfjs.DataType): HostTensor {
  if (dtype === "string") return fromStrings([values.length], (values as Uint8Array[]).slice());
  const tensor = blank(dtype, [...shape]);
  const storage = tensor.storage as Storage<"float32">;
  storage.set(values as Float32Array);
  if (dtype === "bool") for (let i = 0; i < storage.length; i++) if (storage[i] > 1) storage[i] = 1;
  return tensor;
}

/** What `tf.memory()` reports beside TF.js's own counts. */
export interface MemoryInfo extends tfjs.MemoryInfo {
  readonly unreliable: boolean;
  /** How many plans have been compiled, and how often any has run. */
  readonly plansCompiled: number;
  readonly plansRun: number;
}

export class TfjsBackend extends tfjs.KernelBackend {
  readonly #values = new WeakMap<DataId, LazyValue>();
  readonly #recorder = new KernelRecorder();
  #count = 0;

  #add(value: LazyValue, dataId: DataId = {}): DataId {
    this.#values.set(dataId, value);
    this.#count++;
    return dataId;
  }

  #valueOf(dataId: DataId): LazyValue {
    const value = this.#values.get(dataId);
    if (value) return value;
    if (!tfjs.engine().state.tensorInfo.has(dataId)) throw failedPrecondition("Tensor is disposed.");
    tfjs.engine().moveData(this, dataId);
    return this.#values.get(dataId) as LazyValue;
  }

  override write(values: Elements, shape: number[], dtype: tfjs.DataType): DataId {
    return this.#add(new LazyValue(tensorOf(values, shape, dtype)));
  }

  override move(dataId: DataId, values: Elements, shape: number[], dtype: tfjs.DataType, refCount: number): void {
    this.#add(Object.assign(new LazyValue(tensorOf(values, shape, dtype)), { refCount }), dataId);
  }

  override readSync(dataId: DataId): Elements {
    return this.#recorder.read(this.#valueOf(dataId)).storage.slice() as Elements;
  }

  override async read(dataId: DataId): Promise<Elements> {
    return this.readSync(dataId);
  }

  override refCount(dataId: DataId): number {
    return this.#values.get(dataId)?.refCount ?? 0;
  }

  /** TF.js calls this only when a variable takes a value. */
  override incRef(dataId: DataId): void {
    const value = this.#valueOf(dataId);
    value.refCount++;
    value.isAssigned = true;
  }

  override disposeData(dataId: DataId, force = false): boolean {
    const value = this.#values.get(dataId);
    if (!value) return true;
    value.refCount = force ? 0 : value.refCount - 1;
    if (value.refCount > 0) return false;
    this.#values.delete(dataId);
    this.#count--;
    this.#recorder.release(value);
    return true;
  }

  override numDataIds(): number {
    return this.#count;
  }

  override memory(): MemoryInfo {
    const { compileCount, runCount } = this.#recorder.plans;
    return { unreliable: false, plansCompiled: compileCount, plansRun: runCount } as MemoryInfo;
  }

  override async time(work: () => void): Promise<tfjs.BackendTimingInfo> {
    this.#recorder.runAll();
    const start = performance.now();
    work();
    this.#recorder.runAll();
    return { kernelMs: performance.now() - start };
  }

  override floatPrecision(): 32 {
    return 32;
  }

  override dispose(): void {}

  #toHost({ dataId, shape }: tfjs.TensorInfo): HostTensor {
    return this.#recorder.read(this.#valueOf(dataId)).withShape([...shape]);
  }

  #fromHost(tensor: HostTensor): tfjs.TensorInfo {
    return { dataId: this.#add(new LazyValue(tensor)), shape: [...tensor.dims], dtype: tensor.dtype as tfjs.DataType };
  }

  /** @internal */
  share({ dataId, dtype }: tfjs.TensorInfo, shape: number[]): tfjs.TensorInfo {
    this.#valueOf(dataId).refCount++;
    return { dataId, shape, dtype };
  }

  /** @internal */
  record(
    name: string,
    kernel: TfjsKernel,
    given: tfjs.NamedTensorInfoMap,
    attrs: tfjs.NamedAttrMap,
  ): tfjs.TensorInfo[] {
    const [names, inputs, values]: [string[], tfjs.TensorInfo[], LazyValue[]] = [[], [], []];
    for (const key in given) {
      const input = given[key];
      if (!input) continue;
      names.push(key);
      inputs.push(input);
      values.push(this.#valueOf(input.dataId));
    }
    const signature = signatureOf(name, kernel, names, inputs, attrs);
    if (name === tfjs.GatherV2)
      checkGather(inputs[names.indexOf("x")], attrs.axis as number, values[names.indexOf("indices")].tensor);
    return this.#recorder.record(signature, values).map((value, i) => {
      const { dtype, dims } = signature.graph.outputs[i];
      return { dataId: this.#add(value), shape: [...dims], dtype: dtype as tfjs.DataType };
    });
  }

  /** @internal */
  runNow(kernel: TfjsKernel, given: tfjs.NamedTensorInfoMap, attrs: tfjs.NamedAttrMap): tfjs.TensorInfo[] {
    const read = (input: tfjs.TensorInfo | tfjs.TensorInfo[]): unknown =>
      Array.isArray(input) ? input.map(read) : this.#toHost(input);
    const inputs = Object.fromEntries(Object.entries(given).map(([key, input]) => [key, input && read(input)]));
    const results = inContext(EAGER, () => onCpu(() => runKernel(kernel, inputs as KernelInputs, attrs)));
    return results.map((result) => this.#fromHost(result.host()));
  }
}

/** The kernels whose result is a list, even if it has one tensor. */
const LIST_KERNELS: ReadonlySet<string> = new Set([tfjs.RaggedGather, tfjs.SplitV, tfjs.Unpack]);
const ORDERINGS: ReadonlySet<string> = new Set([tfjs.Greater, tfjs.GreaterEqual, tfjs.Less, tfjs.LessEqual]);

/** Registers the back end and its kernels under a name. TF.js starts with the back end of the highest priority. */
export function register(backendName: string, priority: number): void {
  type Run = (backend: TfjsBackend, inputs: tfjs.NamedTensorInfoMap, attrs: tfjs.NamedAttrMap) => tfjs.TensorInfo[];
  const add = (kernelName: string, run: Run): void =>
    tfjs.registerKernel({
      kernelName,
      backendName,
      kernelFunc({ backend, inputs, attrs }) {
        try {
          const results = run(backend as TfjsBackend, inputs ?? {}, attrs ?? {});
          return results.length === 1 && !LIST_KERNELS.has(kernelName) ? results[0] : results;
        } catch (error) {
          throw blame(error, kernelName);
        }
      },
    });

  if (!tfjs.registerBackend(backendName, () => new TfjsBackend(), priority)) return;
  for (const [name, kernel] of Object.entries(recordedKernels))
    add(name, (backend, inputs, attrs) =>
      inputs.a?.dtype === "string" && ORDERINGS.has(name)
        ? backend.runNow(onRanks(kernel), inputs, attrs)
        : backend.record(name, kernel, inputs, attrs),
    );
  for (const [name, kernel] of Object.entries(immediateKernels))
    add(name, (backend, inputs, attrs) => backend.runNow(kernel, inputs, attrs));
  add(tfjs.Identity, (backend, { x }) => [backend.share(x as tfjs.TensorInfo, (x as tfjs.TensorInfo).shape)]);
  add(tfjs.Reshape, (backend, inputs, { shape }) => {
    const x = inputs.x as tfjs.TensorInfo;
    return [backend.share(x, tfjs.util.inferFromImplicitShape(shape as number[], sizeOf(x.shape)))];
  });
  add(tfjs.ExpandDims, (backend, inputs, { dim }) => {
    const [x, axis] = [inputs.input as tfjs.TensorInfo, dim as number];
    const { length } = x.shape;
    tfjs.util.assert(axis >= -length - 1, () => `Axis must be in the interval [${-length - 1}, ${length}]`);
    return [backend.share(x, x.shape.toSpliced(axis < 0 ? length + axis + 1 : axis, 0, 1))];
  });
}
