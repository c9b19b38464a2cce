// A snapshot is a saved dataset in a folder whose name starts with the digest of the pipeline's steps. Two pipelines
// with equal steps may still capture other values or read other files, so each snapshot records those too.

import { decodeText, encodeText } from "../../core/text.ts";
import { decoding } from "../../formats/damage.ts";
import { isFile, listFolder, readFile, removeFolder, stat, writeFile } from "../../io/files.ts";
import { joinPath } from "../../io/paths.ts";
import { fileReadListeners } from "../../ops/resources.ts";
import { StageCallback } from "../callback.ts";
import type { IteratorContext } from "../iterator-context.ts";
import { openSaved, readSaved, type ShardCombiner } from "../saved/load.ts";
import type { SnapshotOptions } from "../saved/options.ts";
import { writeShards } from "../saved/save.ts";
import { checkShardCompression, NAMES } from "../saved/shards.ts";
import type { Stage } from "../stage.ts";
import { type ComputationDigest, describeComputation, describeSteps } from "./describe.ts";
import { digestOfFile, digestOfText, SourceDigests } from "./digests.ts";
import { Provenance } from "./provenance.ts";

const ORIGIN_FILE = "origin.json";
const NAME_DIGITS = 32;

/** Where a snapshot's elements came from. It has one of `computation` and `contents`. */
interface SnapshotOrigin {
  readonly files: readonly (readonly [path: string, digest: string])[];
  /** The digest of what the pipeline computes. */
  readonly computation?: ComputationDigest;
  /** If the pipeline cannot be traced, the digest of the snapshot's files, so that equal snapshots are stored once. */
  readonly contents?: string;
}

/** The finished snapshots of pipelines with these steps. */
async function* candidates(path: string, steps: string): AsyncGenerator<{ folder: string; origin: SnapshotOrigin }> {
  for (const name of (await stat(path)) ? await listFolder(path) : []) {
    const [folder, file] = [joinPath(path, name), joinPath(path, name, ORIGIN_FILE)];
    if (!name.startsWith(`${steps}_`) || !(await isFile(joinPath(folder, NAMES.metadata)))) continue;
    const text = decodeText(await readFile(file));
    yield { folder, origin: decoding(file, () => JSON.parse(text)) };
  }
}

export function snapshot<T>(
  input: Stage<T>,
  path: string,
  options: SnapshotOptions<T>,
  combine?: ShardCombiner,
): Stage {
  const { compression: given = "AUTO", shardFunc, key } = options;
  const compression = checkShardCompression(given === "AUTO" ? "SNAPPY" : given);
  const shardOf = shardFunc && new StageCallback("shardFunc", shardFunc, input);
  const cacheKey = ["snapshot", input, compression, shardOf, key];
  const digests = new SourceDigests();
  /** The snapshot that this `Dataset` object wrote last. */
  let ownFolder: string | undefined;

  async function find(steps: string, context: IteratorContext): Promise<string | undefined> {
    // Tracing calls the callbacks, which would disturb a stateful one. So they are traced only to compare them with a
    // snapshot that has a `computation`, which shows that they are stateless.
    const digestsByShapes = new Map<string, string | undefined>();
    const computes = async ({ digest, shapes }: ComputationDigest): Promise<boolean> => {
      const text = JSON.stringify(shapes);
      if (!digestsByShapes.has(text))
        digestsByShapes.set(text, (await describeComputation(cacheKey, (_, i) => shapes[i]))?.digest);
      return digestsByShapes.get(text) === digest;
    };
    for await (const { folder, origin } of candidates(path, steps)) {
      const isSame = origin.computation
        ? await computes(origin.computation)
        : key !== undefined || folder === ownFolder;
      if (!isSame || !(await digests.areUnchanged(origin.files))) continue;
      if (!origin.computation) context.provenance?.markUntracked();
      for (const [file] of origin.files) await context.provenance?.noteFile(file);
      return folder;
    }
    return undefined;
  }

  async function originOf(
    provenance: Provenance,
    canTrace: boolean,
    written: readonly string[],
  ): Promise<SnapshotOrigin> {
    const { files, isTracked } = await provenance.conclude();
    const describe = () => describeComputation(cacheKey, (callback) => provenance.shapesGivenTo(callback));
    const computation = canTrace && isTracked ? await describe() : undefined;
    // A second trace differs if a callback has state that the calls so far did not reveal.
    if (computation && computation.digest === (await describe())?.digest) return { files, computation };
    const stored: string[] = [];
    for (const file of written) stored.push(await digestOfFile(file));
    return { files, contents: await digestOfText(JSON.stringify([files, stored])) };
  }

  async function* write(steps: string, canTrace: boolean, context: IteratorContext): AsyncGenerator<unknown[]> {
    const folder = joinPath(path, `${steps}_${crypto.getRandomValues(new BigUint64Array(1))[0].toString(36)}`);
    const provenance = new Provenance(digests, context.provenance);
    let isKept = false;
    const approve = async (written: readonly string[]): Promise<boolean> => {
      const origin = await originOf(provenance, canTrace, written);
      for await (const other of candidates(path, steps)) {
        if (!origin.contents || other.origin.contents !== origin.contents) continue;
        ownFolder = other.folder;
        return false;
      }
      await writeFile(joinPath(folder, ORIGIN_FILE), encodeText(JSON.stringify(origin)));
      [ownFolder, isKept] = [folder, true];
      return true;
    };
    // A run that resumes at a later epoch must store what the first epoch did.
    const writing = context.branch(context.epoch && 0, provenance);
    const noteFile = (file: string): void => void provenance.noteFile(file).catch(() => {});
    // An op does not know which pipeline called it, so every file that any op reads meanwhile is recorded.
    if (canTrace) fileReadListeners.add(noteFile);
    try {
      const destination = { folder, compression, shardOf, snapshot: { graphHash: steps, approve } };
      for await (const tensors of writeShards(input, writing, destination)) yield [tensors];
    } finally {
      fileReadListeners.delete(noteFile);
      writing.stop();
      // A failure to clean up must not hide the original error.
      if (!isKept) await removeFolder(folder).catch(() => {});
    }
  }

  return {
    cacheKey: [...cacheKey, options.readerFunc],
    count: combine ? undefined : input.count,
    spec: input.spec,
    async *open(context) {
      const { digest, hasOpaqueParts } = await describeSteps(cacheKey);
      const steps = digest.slice(0, NAME_DIGITS);
      const folder = await find(steps, context);
      const saved = folder && (await openSaved(folder, { compression }));
      yield* saved ? readSaved(saved, combine).open(context) : write(steps, !hasOpaqueParts, context);
    },
  };
}
