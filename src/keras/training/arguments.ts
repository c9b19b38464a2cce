// Turns the arguments of `fit`, `evaluate` and `predict` into sources of batches.

import { describeValue } from "../../core/create.ts";
import { invalidArgument } from "../../core/errors.ts";
import { isPlainObject } from "../../core/nest.ts";
import { checkOptions } from "../../core/options.ts";
import { checkCount } from "../names.ts";
import { checkFraction } from "../ranges.ts";
import { type Batcher, type Examples, withClassWeights } from "./batches.ts";
import type { FitOptions } from "./options.ts";
import { type BatchReader, ExampleRange, isBatchSource, iterableSource } from "./sources.ts";

export interface DataArguments {
  readonly x: unknown;
  readonly y: unknown;
  readonly options: FitOptions;
}

/** Distinguishes options from a record of targets, which never holds a bare number or a boolean. */
const looksLikeOptions = (value: unknown): boolean =>
  isPlainObject(value) && ("callbacks" in value || Object.values(value).some((entry) => typeof entry !== "object"));

/** The options may be the second argument if the data includes its targets, or needs none. */
export function parseCall(
  caller: string,
  [x, second, third]: readonly unknown[],
  known: readonly string[],
): DataArguments {
  const isShort = third === undefined && (isBatchSource(x) || looksLikeOptions(second));
  const [y, options] = (isShort ? [undefined, second ?? {}] : [second, third ?? {}]) as [unknown, FitOptions];
  if (x === undefined || x === null) throw invalidArgument(`${caller} needs data, but got ${x}.`);
  checkOptions(caller, options, known);
  if (!isBatchSource(x)) return { x, y, options };
  const { batchSize, sampleWeight, validationSplit } = options;
  const [stray] = Object.entries({ y, batchSize, sampleWeight, validationSplit }).find(([, value]) => value) ?? [];
  if (!stray) return { x, y, options };
  throw invalidArgument(`${caller}: ${stray} is for tensors and arrays. A dataset or an iterable gives whole batches.`);
}

/** The same call with its data as tensors and its options copied, so that the caller can no longer change them. */
export function takeValues({ x, y, options }: DataArguments, batcher: Batcher): DataArguments {
  const { validationData: data, sampleWeight, callbacks, classWeight, validationFreq } = options;
  const take = (parts: readonly unknown[]): unknown[] => {
    const batch = batcher(parts[0], parts[1], parts[2]);
    return [batch.x, batch.y, batch.sampleWeight];
  };
  const taken = isBatchSource(x) ? [x] : take([x, y, sampleWeight]);
  const copies = {
    sampleWeight: taken[2],
    validationData: isTriple(data) ? take(data) : data,
    callbacks: [callbacks ?? []].flat(),
    classWeight: classWeight && { ...classWeight },
    validationFreq: Array.isArray(validationFreq) ? [...validationFreq] : validationFreq,
  };
  return { x: taken[0], y: taken[1], options: { ...options, ...copies } as FitOptions };
}

/** Whether the data has the form `[x]`, `[x, y]` or `[x, y, sampleWeight]`. */
const isTriple = (data: unknown): data is unknown[] => Array.isArray(data) && data.length >= 1 && data.length <= 3;

/** The number of batches that will be taken, where it is known. */
export function lengthOf({ length }: BatchReader, limit: number | undefined, option: string): number | undefined {
  if (limit !== undefined) return Math.min(checkCount(limit, option), length ?? limit);
  if (length === Number.POSITIVE_INFINITY) throw invalidArgument(`The dataset never ends, so ${option} must be set.`);
  return length;
}

export async function sourceOf(
  { x, y, options }: DataArguments,
  batcher: Batcher,
  needsTargets = true,
): Promise<BatchReader> {
  if (isBatchSource(x)) return iterableSource(x, batcher, needsTargets);
  return (await ExampleRange.of(batcher(x, y, options.sampleWeight))).source(options.batchSize);
}

function validationSourceOf(options: FitOptions, batcher: Batcher): Promise<BatchReader> | undefined {
  const { validationData: data, validationBatchSize: batchSize = options.batchSize } = options;
  if (!data) return undefined;
  if (isBatchSource(data)) return sourceOf({ x: data, y: undefined, options: {} }, batcher);
  if (!isTriple(data))
    throw invalidArgument(
      `validationData must be [x, y], [x, y, sampleWeight] or a dataset, but is ${describeValue(data)}.`,
    );
  return sourceOf({ x: data[0], y: data[1], options: { batchSize, sampleWeight: data[2] as Examples } }, batcher);
}

/** As in Keras, class weights do not apply to validation, and `validationData` overrides `validationSplit`. */
export async function fitSources(
  { x, y, options }: DataArguments,
  batcher: Batcher,
): Promise<[training: BatchReader, validation?: BatchReader]> {
  const { batchSize, sampleWeight, validationBatchSize = batchSize, shuffle = true } = options;
  const [weighted, validation] = [
    withClassWeights(batcher, options.classWeight),
    await validationSourceOf(options, batcher),
  ];
  if (isBatchSource(x)) return [iterableSource(x, weighted, true), validation];
  const all = batcher(x, y, sampleWeight);
  const rows = await ExampleRange.of(weighted(all.x, all.y, all.sampleWeight));
  const share = checkFraction(options.validationSplit ?? 0, "validationSplit");
  if (validation || share === 0) return [rows.source(batchSize, shuffle), validation];
  const [, heldOut] = (await ExampleRange.of(all)).split(share);
  return [rows.split(share)[0].source(batchSize, shuffle), heldOut.source(validationBatchSize)];
}
