// A snapshot is a saved dataset in a folder whose name starts with the digest of the pipeline's steps. Pipelines with
// equal steps may still differ in what their callbacks capture and in their files, so each snapshot also records those.

import { decodeText, encodeText } from "../../core/text.ts";
import { decoding } from "../../formats/damage.ts";
import { isFile, listFolder, readFile, removeFolder, stat, writeFile } from "../../io/files.ts";
import { joinPath } from "../../io/paths.ts";
import { fileReadListeners } from "../../ops/resources.ts";
import { Callback } from "../callback.ts";
import type { Pass } from "../pass.ts";
import { openSaved, readSaved, type ShardCombiner } from "../saved/load.ts";
import type { SnapshotOptions } from "../saved/options.ts";
import { writeShards } from "../saved/save.ts";
import { checkShardCompression, NAMES } from "../saved/shards.ts";
import type { Stage } from "../stage.ts";
import { Audit } from "./audit.ts";
import { type Computation, describeComputation, describeSteps } from "./describe.ts";
import { digestOfFile, digestOfText, SourceDigests } from "./digests.ts";

const ORIGIN_FILE = "origin.json";
const NAME_DIGITS = 32;

/** Where a snapshot's elements came from. It has one of `computation` and `contents`. */
interface Origin {
  readonly files: readonly (readonly [path: string, digest: string])[];
  /** What the pipeline computes. */
  readonly computation?: Computation;
  /** Where that cannot be told, the digest of the snapshot itself, so that equal ones are stored only once. */
  readonly contents?: string;
}

/** The finished snapshots of pipelines with these steps. */
async function* candidates(path: string, steps: string): AsyncGenerator<{ folder: string; origin: Origin }> {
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
  const shardOf = shardFunc && new Callback("shardFunc", shardFunc, input);
  const recipe = ["snapshot", input, compression, shardOf, key];
  const digests = new SourceDigests();
  /** The snapshot that this very dataset wrote last. */
  let ownFolder: string | undefined;

  async function find(steps: string, pass: Pass): Promise<string | undefined> {
    // Tracing calls the callbacks, which would disturb one that keeps a count. A snapshot with a `computation` shows
    // that they keep none.
    const digestsByShapes = new Map<string, string | undefined>();
    const computes = async ({ digest, shapes }: Computation): Promise<boolean> => {
      const text = JSON.stringify(shapes);
      if (!digestsByShapes.has(text))
        digestsByShapes.set(text, (await describeComputation(recipe, (_, i) => shapes[i]))?.digest);
      return digestsByShapes.get(text) === digest;
    };
    for await (const { folder, origin } of candidates(path, steps)) {
      const isSame = origin.computation
        ? await computes(origin.computation)
        : key !== undefined || folder === ownFolder;
      if (!isSame || !(await digests.areUnchanged(origin.files))) continue;
      if (!origin.computation) pass.audit?.noteUnexplained();
      for (const [file] of origin.files) await pass.audit?.noteFile(file);
      return folder;
    }
    return undefined;
  }

  async function originOf(audit: Audit, canTrace: boolean, written: readonly string[]): Promise<Origin> {
    const { files, isExplained } = await audit.conclude();
    const describe = () => describeComputation(recipe, (callback) => audit.shapesGivenTo(callback));
    const computation = canTrace && isExplained ? await describe() : undefined;
    // A second trace differs if a callback keeps a state that the few calls so far did not show.
    if (computation && computation.digest === (await describe())?.digest) return { files, computation };
    const stored: string[] = [];
    for (const file of written) stored.push(await digestOfFile(file));
    return { files, contents: await digestOfText(JSON.stringify([files, stored])) };
  }

  async function* write(steps: string, canTrace: boolean, pass: Pass): AsyncGenerator<unknown[]> {
    const folder = joinPath(path, `${steps}_${crypto.getRandomValues(new BigUint64Array(1))[0].toString(36)}`);
    const audit = new Audit(digests, pass.audit);
    let isKept = false;
    const approve = async (written: readonly string[]): Promise<boolean> => {
      const origin = await originOf(audit, canTrace, written);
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
    const writing = pass.branch(pass.epoch && 0, audit);
    const noteFile = (file: string): void => void audit.noteFile(file).catch(() => {});
    // An op cannot tell which pipeline it works for, so every file that an op reads meanwhile counts.
    if (canTrace) fileReadListeners.add(noteFile);
    try {
      const destination = { folder, compression, shardOf, snapshot: { graphHash: steps, approve } };
      for await (const tensors of writeShards(input, writing, destination)) yield [tensors];
    } finally {
      fileReadListeners.delete(noteFile);
      writing.stop();
      // The error that ended the writing matters more than one from clearing up.
      if (!isKept) await removeFolder(folder).catch(() => {});
    }
  }

  return {
    recipe: [...recipe, options.readerFunc],
    count: combine ? undefined : input.count,
    spec: input.spec,
    async *open(pass) {
      const { digest, hasOpaqueParts } = await describeSteps(recipe);
      const steps = digest.slice(0, NAME_DIGITS);
      const folder = await find(steps, pass);
      const saved = folder && (await openSaved(folder, { compression }));
      yield* saved ? readSaved(saved, combine).open(pass) : write(steps, !hasOpaqueParts, pass);
    },
  };
}
