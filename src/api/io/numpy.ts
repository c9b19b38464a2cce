// NumPy's files: .npy holds one array, and .npz is a zip archive of those.

import { describeValue } from "../../core/create.ts";
import { invalidArgument } from "../../core/errors.ts";
import { isPlainObject } from "../../core/nest.ts";
import { checkOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import { npyToTensor, tensorToNpy } from "../../formats/npy.ts";
import { EXPECTED, parsing, refuseOtherKind } from "../../formats/wrong-file.ts";
import { unzip, zip } from "../../formats/zip.ts";
import { concatBytes } from "../../io/bytes.ts";
import { type PathLike, readFile, toPath, writeFile } from "../../io/files.ts";
import { convertToTensor } from "../tensors.ts";
import type { TensorLike } from "../types.ts";

export interface NpzOptions {
  /** Whether to deflate the arrays, as `numpy.savez_compressed` does. False by default. */
  readonly compress?: boolean;
}

async function contentsOf(source: PathLike | Uint8Array): Promise<[place: string, bytes: Uint8Array]> {
  if (source instanceof Uint8Array) return [`${source.length} bytes in memory`, concatBytes([source])];
  return [toPath(source), await readFile(toPath(source))];
}

/** Reads a .npy file, or the bytes of one. Text, whether bytes or Unicode, gives a string tensor. */
export async function readNpy(source: PathLike | Uint8Array): Promise<Tensor> {
  const [place, bytes] = await contentsOf(source);
  return parsing(place, bytes, EXPECTED.npy, () => npyToTensor(bytes));
}

/** Reads a .npz file, or the bytes of one, and gives its arrays by name. */
export async function readNpz(source: PathLike | Uint8Array): Promise<Record<string, Tensor>> {
  const [place, archive] = await contentsOf(source);
  refuseOtherKind(place, archive, EXPECTED.npz);
  const arrays = [...(await unzip(archive, place, EXPECTED.npz))].map(([name, bytes]) => [
    name.replace(/\.npy$/, ""),
    parsing(`${place}, entry ${JSON.stringify(name)}`, bytes, EXPECTED.npy, () => npyToTensor(bytes)),
  ]);
  return Object.fromEntries(arrays);
}

/** The bytes of a .npy file. Strings become NumPy's fixed-width bytes, so none may end in a zero byte. */
export async function encodeNpy(tensor: TensorLike): Promise<Uint8Array> {
  return tensorToNpy(await convertToTensor(tensor).settled());
}

/** The bytes of a .npz file. */
export async function encodeNpz(
  tensors: Readonly<Record<string, TensorLike>>,
  options: NpzOptions = {},
): Promise<Uint8Array> {
  const { compress = false } = checkOptions("io.encodeNpz", options, ["compress"]);
  if (!isPlainObject(tensors)) {
    throw invalidArgument(`A .npz file takes tensors by name, as in { x, y }, but got ${describeValue(tensors)}.`);
  }
  const files = Object.entries(tensors).map(
    async ([name, tensor]) => [`${name}.npy`, await encodeNpy(tensor)] as const,
  );
  return zip(new Map(await Promise.all(files)), compress);
}

/** Writes a file that `numpy.load` reads as one array. */
export async function writeNpy(path: PathLike, tensor: TensorLike): Promise<void> {
  await writeFile(toPath(path), await encodeNpy(tensor));
}

/** Writes a file that `numpy.load` reads as arrays by name. */
export async function writeNpz(
  path: PathLike,
  tensors: Readonly<Record<string, TensorLike>>,
  options?: NpzOptions,
): Promise<void> {
  checkOptions("io.writeNpz", options, ["compress"]);
  await writeFile(toPath(path), await encodeNpz(tensors, options));
}
