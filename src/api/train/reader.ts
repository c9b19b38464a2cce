import type { DType } from "../../core/dtypes.ts";
import { checkNoMore } from "../../core/options.ts";
import type { Shape } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { BundleReader } from "../../formats/bundle/reader.ts";
import { findCheckpoint, latestIn } from "../../formats/bundle/state.ts";
import { type PathLike, toPath } from "../../io/files.ts";

/** The tensors of a checkpoint, by key. Each is read only when it is asked for. */
export class CheckpointReader {
  readonly #bundle: BundleReader;

  /** @internal */
  constructor(bundle: BundleReader) {
    this.#bundle = bundle;
  }

  /** The path that the checkpoint's files start with. */
  get prefix(): string {
    return this.#bundle.prefix;
  }

  /** Every key, sorted. */
  keys(): string[] {
    return this.#bundle.keys();
  }

  hasTensor(key: string): boolean {
    return this.#bundle.has(key);
  }

  getDType(key: string): DType {
    return this.#bundle.info(key).dtype;
  }

  getShape(key: string): Shape {
    return this.#bundle.info(key).shape;
  }

  /** Reads a tensor and verifies its checksum. One that was saved in slices is joined. */
  async getTensor(key: string): Promise<Tensor> {
    return this.#bundle.read(key);
  }
}

/** Opens a checkpoint by its prefix, its `.index` file, one of its data files, or its folder or SavedModel. */
export async function loadCheckpoint(path: PathLike): Promise<CheckpointReader> {
  return new CheckpointReader(await BundleReader.open(await findCheckpoint(toPath(path))));
}

/** The key and shape of each tensor in a checkpoint. */
export async function listVariables(path: PathLike): Promise<[key: string, shape: Shape][]> {
  const reader = await loadCheckpoint(path);
  return reader.keys().map((key) => [key, reader.getShape(key)]);
}

/** The prefix of the last checkpoint that was saved in a folder; `undefined` if there is none. */
export async function latestCheckpoint(folder: PathLike, ...rest: never[]): Promise<string | undefined> {
  checkNoMore("latestCheckpoint", rest);
  return latestIn(toPath(folder));
}
