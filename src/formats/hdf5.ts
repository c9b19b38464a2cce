// HDF5 files in memory, as tensors and attributes by path. The library is large, so it is loaded on first use.

import type { Dataset, Group } from "h5wasm";
import { fromRawBytes } from "../core/create.ts";
import { type DType, isDType } from "../core/dtypes.ts";
import { blank } from "../core/elements.ts";
import { dataLoss, unimplemented } from "../core/errors.ts";
import { checkShape, roundUp, sizeOf } from "../core/shape.ts";
import type { HostTensor } from "../core/tensor.ts";
import { EXPECTED, parsing } from "./wrong-file.ts";

/** Paths have no leading slash, and the root's is empty. */
export interface Hdf5Contents {
  /** The numeric datasets. */
  readonly tensors: ReadonlyMap<string, HostTensor>;
  /** Every group, with its attributes as text, numbers and arrays. */
  readonly groups: ReadonlyMap<string, Readonly<Record<string, unknown>>>;
}

/** HDF5's numbers for its classes of type. h5py stores a bool as an enumeration, and a bfloat16 as two opaque bytes. */
const [INTEGER, FLOAT, OPAQUE, ENUMERATION] = [0, 1, 5, 8];

/** The highest compression ratio that deflate can reach. */
const MAX_EXPANSION = 1032;

/** NumPy's type codes, which the library uses to name types. */
const TYPE_CODES: Partial<Record<DType, string>> = {
  float32: "<f",
  float64: "<d",
  int8: "<b",
  int16: "<h",
  int32: "<i",
  int64: "<q",
  uint8: "<B",
  uint16: "<H",
  uint32: "<I",
  uint64: "<Q",
};

/** The name of the one file in the library's own filesystem, which lies in memory. It is only used synchronously. */
const SCRATCH = "/scratch.h5";

async function loadLibrary() {
  const library = await import("h5wasm");
  const runtime = await library.ready;
  runtime.activate_throwing_error_handler();
  return { ...library, runtime };
}

type Library = Awaited<ReturnType<typeof loadLibrary>>;

function dtypeOf({ type, size, signed }: Dataset["metadata"]): string | undefined {
  if (type === OPAQUE) return size === 2 ? "bfloat16" : undefined;
  if (type === ENUMERATION && size === 1) return "bool";
  if (type === FLOAT) return `float${8 * size}`;
  return type === INTEGER || type === ENUMERATION ? `${signed ? "int" : "uint"}${8 * size}` : undefined;
}

/** The library's memory never shrinks, so a dataset passes through it in slabs of about this size. */
const SLAB_BYTES = 2 ** 20;

/** Copies a dataset's raw bytes, since the library cannot decode float16. */
function readBytes({ runtime }: Library, { file_id, path, metadata }: Dataset, bytes: Uint8Array): void {
  const [rows = 1, ...rest] = metadata.shape ?? [];
  const rowBytes = bytes.length / rows;
  // A slab holds whole chunks, which would otherwise be decompressed more than once.
  const slabRows = roundUp(Math.ceil(SLAB_BYTES / rowBytes), metadata.chunks?.[0] ?? 1);
  const address = runtime._malloc(Math.min(slabRows, rows) * rowBytes);
  if (!address) throw dataLoss(`${path} claims rows of ${rowBytes} bytes, which the file cannot hold.`);
  try {
    for (let row = 0; row < rows; row += slabRows) {
      const count = Math.min(slabRows, rows - row);
      const along = (first: number, others: readonly number[]) =>
        count < rows ? [first, ...others].map(BigInt) : null;
      const [zeros, ones] = [0, 1].map((value) => rest.map(() => value));
      runtime.get_dataset_data(file_id, path, along(count, rest), along(row, zeros), along(1, ones), BigInt(address));
      bytes.set(runtime.HEAPU8.subarray(address, address + count * rowBytes), row * rowBytes);
    }
  } finally {
    runtime._free(address);
  }
}

function readTensor(library: Library, dataset: Dataset, budget: { bytes: number }): HostTensor | undefined {
  const { type, size, shape, littleEndian } = dataset.metadata;
  const dtype = dtypeOf(dataset.metadata);
  if (!isDType(dtype) || !shape) return undefined;
  if (!littleEndian && size > 1 && type !== OPAQUE) throw unimplemented(`${dataset.path} is big-endian.`);
  const length = size * sizeOf(shape);
  budget.bytes -= length;
  if (!(length >= 0 && budget.bytes >= 0))
    throw dataLoss(`${dataset.path} claims ${length} bytes, which the file cannot hold.`);
  const tensor = blank(dtype, checkShape(shape));
  if (length > 0) readBytes(library, dataset, tensor.rawBytes());
  // A bool may be stored as any byte but 0.
  return dtype === "bool" ? fromRawBytes(tensor.rawBytes(), dtype, shape) : tensor;
}

const attributesOf = (group: Group): Record<string, unknown> =>
  Object.fromEntries(Object.entries(group.attrs).map(([name, attribute]) => [name, attribute.json_value]));

/** `place` names the file in errors. */
export async function decodeHdf5(bytes: Uint8Array, place: string): Promise<Hdf5Contents> {
  const library = await loadLibrary();
  const [tensors, groups] = [new Map<string, HostTensor>(), new Map<string, Record<string, unknown>>()];
  const budget = { bytes: bytes.length * MAX_EXPANSION };
  let file: InstanceType<Library["File"]> | undefined;
  // With this option, which its types lack, the library reads the bytes where they lie.
  library.runtime.FS.writeFile(SCRATCH, bytes, { canOwn: true } as object);
  try {
    return parsing(place, bytes, EXPECTED.hdf5, () => {
      file = new library.File(SCRATCH, "r");
      groups.set("", attributesOf(file));
      for (const path of file.paths()) {
        const entity = file.get(path);
        const tensor = entity instanceof library.Dataset && readTensor(library, entity, budget);
        if (tensor) tensors.set(path, tensor);
        else if (entity instanceof library.Group) groups.set(path, attributesOf(entity));
      }
      return { tensors, groups };
    });
  } finally {
    file?.close();
    library.runtime.FS.unlink(SCRATCH);
  }
}

/** Encodes an HDF5 file with the named groups, the tensors, and their parent groups. */
export async function encodeHdf5(tensors: Hdf5Contents["tensors"], groups: Iterable<string>): Promise<Uint8Array> {
  const { File, runtime } = await loadLibrary();
  const file = new File(SCRATCH, "w");
  const made = new Set([""]);
  const makeGroup = (path: string): void => {
    if (made.has(path)) return;
    makeGroup(parentOf(path));
    file.create_group(path);
    made.add(path);
  };
  try {
    try {
      for (const group of groups) makeGroup(group);
      for (const [name, { dtype, shape, storage }] of tensors) {
        if (!TYPE_CODES[dtype]) throw unimplemented(`${name} is ${dtype}, which cannot be written to HDF5.`);
        makeGroup(parentOf(name));
        file.create_dataset({ name, data: storage as Float32Array, shape: [...shape], dtype: TYPE_CODES[dtype] });
      }
    } finally {
      file.close();
    }
    return runtime.FS.readFile(SCRATCH);
  } finally {
    runtime.FS.unlink(SCRATCH);
  }
}

const parentOf = (path: string): string => path.slice(0, Math.max(0, path.lastIndexOf("/")));
