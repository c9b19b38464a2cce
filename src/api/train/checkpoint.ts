import { describeValue } from "../../core/create.ts";
import { invalidArgument } from "../../core/errors.ts";
import { isPlainObject } from "../../core/nest.ts";
import { checkOptions } from "../../core/options.ts";
import { readInOrder } from "../../core/queue.ts";
import { BundleReader } from "../../formats/bundle/reader.ts";
import { findCheckpoint, writeFolderState } from "../../formats/bundle/state.ts";
import { type BundleItem, writeBundle } from "../../formats/bundle/writer.ts";
import { type PathLike, toPath } from "../../io/files.ts";
import { baseName, parentOf, withSuffix } from "../../io/paths.ts";
import { Variable } from "../../ops/state/variable.ts";
import { type Child, childrenOf, isTrackable, isTracked } from "../tracking/children.ts";
import { checkpointItems, walkObjects } from "../tracking/object-graph.ts";
import { refusePrivateState } from "../tracking/private-state.ts";
import { Restoration } from "../tracking/restoration.ts";
import { readSavedObjects, SAVE_COUNTER } from "../tracking/saved-objects.ts";
import { RestoreStatus } from "./status.ts";

export interface CheckpointOptions {
  /** Starts another data file before one would exceed this many bytes. A larger tensor gets a file to itself. */
  readonly maxShardBytes?: number;
}

/**
 * Saves and restores all the variables that are reachable from some named objects: variables, modules, Keras layers,
 * optimizers, and the arrays, maps, sets and other objects that hold those. It uses the files of Python's
 * `tf.train.Checkpoint`.
 */
export class Checkpoint<Objects extends Record<string, object | undefined> = Record<string, object | undefined>> {
  /** The objects by name. The children of one named `root` are saved as if they were named here. */
  readonly objects: Objects;
  #saveCounter: Variable<"int64"> | undefined;

  constructor(objects: Objects = {} as Objects) {
    if (!isPlainObject(objects as unknown)) {
      throw invalidArgument(`Checkpoint takes objects by name, as in { model }, but got ${describeValue(objects)}.`);
    }
    for (const [name, object] of Object.entries(objects)) {
      if (object === undefined || isTracked(object)) continue;
      throw invalidArgument(
        `Checkpoint: ${name} is ${describeValue(object)}, which cannot be saved. ` +
          "Give a variable, module, layer or optimizer, or an object that holds those in public fields.",
      );
    }
    this.objects = { ...objects };
  }

  /** The number of times that `save` has been called. It is saved and restored with the rest. */
  get saveCounter(): Variable<"int64"> {
    return this.#ensureSaveCounter();
  }

  /** Saves under exactly this prefix, and gives it back. The values are those at the moment of the call. */
  async write(prefix: PathLike, options: CheckpointOptions = {}): Promise<string> {
    checkOptions("Checkpoint.write", options, ["maxShardBytes"]);
    const [path, kept] = [toPath(prefix), { ...options }];
    await writeBundle(path, await readInOrder(() => this.items()), kept);
    return path;
  }

  /** Saves under the prefix and the next number, as in `ckpt-3`, and records that as the latest in its folder. */
  async save(prefix: PathLike, options?: CheckpointOptions): Promise<string> {
    checkOptions("Checkpoint.save", options, ["maxShardBytes"]);
    const [base, counter] = [toPath(prefix), this.saveCounter.assignAdd(1)];
    const path = await readInOrder(() => this.write(withSuffix(base, `-${counter.item()}`), options));
    const [name, time] = [baseName(path), Date.now() / 1000];
    await writeFolderState(parentOf(path), { latest: name, checkpoints: [{ name, time }], preservedUntil: time });
    return path;
  }

  /**
   * Restores from any path that `loadCheckpoint` takes; from `undefined`, it restores nothing. A value whose variable
   * does not exist yet is kept, and assigned as soon as that variable is attached. If nothing matches, it throws. If
   * only a part does, a warning names the rest, unless `expectPartial` is called on the result.
   */
  async restore(path: PathLike | null | undefined): Promise<RestoreStatus> {
    if (path === undefined || path === null) return new RestoreStatus(this, undefined);
    const saved = await readSavedObjects(await BundleReader.open(await findCheckpoint(toPath(path))), this);
    if (saved.nodes[0].children.some(({ localName }) => localName === SAVE_COUNTER)) this.#ensureSaveCounter();
    const roots = [this, this.objects, this.objects.root].filter(isTracked);
    return new RestoreStatus(this, new Restoration(saved, roots));
  }

  /** @internal The tensors that a save writes, with their current values. */
  items(): BundleItem[] {
    const nodes = walkObjects(this);
    const objects = new Set(nodes.map(({ object }) => object));
    for (const object of objects) if (isTrackable(object)) object.refuseUnreachable?.((each) => objects.has(each));
    refusePrivateState(nodes);
    return checkpointItems(nodes);
  }

  /** @internal */
  trackedChildren(): Iterable<Child> {
    const { root, ...named } = this.objects;
    return [
      ...Object.entries(named).sort(([a], [b]) => (a < b ? -1 : 1)),
      ...(root ? [...childrenOf(root), ["root", this] as const] : []),
      [SAVE_COUNTER, this.#saveCounter],
    ];
  }

  /** As in Python, there is no counter until one is needed, so that `write` alone saves none. */
  #ensureSaveCounter(): Variable<"int64"> {
    this.#saveCounter ??= new Variable(0n, { name: SAVE_COUNTER, dtype: "int64", trainable: false });
    return this.#saveCounter;
  }
}
