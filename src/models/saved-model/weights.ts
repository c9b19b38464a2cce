import type { DType } from "../../core/dtypes.ts";
import { dataLoss } from "../../core/errors.ts";
import { checkSignal, shareEventLoop } from "../../core/suspension.ts";
import type { HostTensor } from "../../core/tensor.ts";
import type { BundleReader } from "../../formats/bundle/reader.ts";
import type { Slice } from "../../formats/bundle/slices.ts";

/** Enough parallel reads to hide network latency, and to check one tensor while the next is read. */
const PARALLEL_READS = 8;

/** A tensor that a model expects its checkpoint to hold. */
export interface StoredTensor {
  readonly key: string;
  readonly slice?: Slice;
  readonly dtype?: DType;
}

async function readOne(reader: BundleReader, { key, slice, dtype }: StoredTensor): Promise<HostTensor> {
  const tensor = await reader.read(key, slice);
  if (dtype === undefined || tensor.dtype === dtype) return tensor;
  throw dataLoss(`${reader.prefix} holds ${key} as ${tensor.dtype}, but the model needs ${dtype}.`);
}

export async function readTensors(
  reader: BundleReader,
  wanted: readonly StoredTensor[],
  signal?: AbortSignal,
): Promise<HostTensor[]> {
  const tensors: HostTensor[] = [];
  let next = 0;
  reader.expect(wanted.map(({ key }) => key));
  const work = async (): Promise<void> => {
    try {
      for (let i = next++; i < wanted.length; i = next++) {
        await shareEventLoop();
        checkSignal(signal);
        tensors[i] = await readOne(reader, wanted[i]);
      }
    } finally {
      // After a failure, this stops the other readers too.
      next = wanted.length;
    }
  };
  await Promise.all(Array.from({ length: PARALLEL_READS }, work));
  return tensors;
}
