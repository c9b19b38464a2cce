// Rewrites a program into what the templates can run, and shares equal values.

import { mapStepwise, type Stepwise } from "../../core/incremental.ts";
import { exampleOf } from "../../core/size.ts";
import type { HostTensor } from "../../core/tensor.ts";
import { iota } from "../builders.ts";
import type { Target } from "../ir/target.ts";
import { type Program, topologicalOrder } from "../primitives.ts";
import { lanesFor } from "../templates/formula.ts";
import { select, Value } from "../value.ts";
import { attentionOnCpu, fuseAttention } from "./attention.ts";
import { expandComplex } from "./complex-expansion.ts";
import { scheduleContraction } from "./contractions.ts";
import { EqualValues } from "./equal-values.ts";
import { fuseGathers } from "./gather-fusion.ts";
import { invariantValues, mayKeep } from "./invariants.ts";
import { normalisedLongRows } from "./long-rows.ts";
import { uncast } from "./narrow-factors.ts";
import { narrowProduct } from "./narrow-products.ts";
import { stagedReduce } from "./reductions.ts";
import { sumDeviations } from "./variance.ts";
import { convolveByWinograd } from "./winograd.ts";

/** What a check's position holds when nothing is wrong. */
export const NO_FAULT = 2 ** 31 - 1;

/** Kernels cannot throw. A check becomes two more outputs, which are looked at after the run. */
export interface Check {
  readonly position: Value;
  readonly badIndices: Value;
  readonly fail: (badIndices: HostTensor, position: number) => Error;
}

/** Sharing an elementwise value would make it be stored, where each copy fuses into its one reader. */
const isWorthSharing = ({ primitive, count }: Value): boolean =>
  count === 1 || (primitive.kind !== "map" && primitive.kind !== "view");

export interface Legalized {
  readonly outputs: Value[];
  readonly checks: Check[];
}

/** Schedules a contraction of `a` and `b`, which stand for the sources of `original`. */
export type Contractor = (a: Value, b: Value, batchRank: number, depthRank: number, original: Value) => Value;

export function legalize(given: Program, target: Target): Stepwise<Legalized> {
  const program = fuseGathers(fuseAttention(expandComplex(given), attentionOnCpu(target)));
  const invariant = program.invariantInputs && invariantValues(program.outputs, program.invariantInputs);
  const packed = new Map<string, Value>();
  const contract: Contractor = (a, b, batchRank, depthRank, { sources }) => {
    const setting = {
      ...target,
      lanes: lanesFor(target, [a.dtype]),
      packed,
      packsOnce: (invariant?.has(sources[1]) ?? false) && mayKeep(given, sources[1]),
    };
    const narrow = narrowProduct({ a, b, batchRank, depthRank }, setting);
    if (narrow) return narrow;
    const multiply = (left: Value, right: Value): Value => scheduleContraction(left, right, 1, 1, setting);
    // An eager op has no invariant inputs, and keeps to the plain sum of products.
    const quick =
      invariant &&
      a.dtype === "float32" &&
      batchRank === 1 &&
      depthRank === 3 &&
      convolveByWinograd(a, b, setting, multiply);
    return quick || scheduleContraction(a, b, batchRank, depthRank, setting);
  };
  const whole = normalisedLongRows(topologicalOrder(program.outputs));
  return legalizeWith(program, contract, (value) => {
    const { primitive, rank } = value;
    if (whole.has(value)) return (source) => new Value(primitive, [source], value.dtype, value.dims);
    if (primitive.kind !== "reduce" || primitive.op !== "add") return undefined;
    return (source) => sumDeviations(source, rank) ?? stagedReduce("add", source, rank);
  });
}

/** `substitute` may give another way to compute a value from its one source. */
export function* legalizeWith(
  program: Program,
  contract: Contractor,
  substitute?: (value: Value) => ((source: Value) => Value) | undefined,
): Stepwise<Legalized> {
  const checks: Check[] = [];
  const rewrite = (value: Value, sources: readonly Value[]): Value => {
    const { primitive } = value;
    switch (primitive.kind) {
      case "view":
        return sources[0].view(primitive.view);
      case "reduce":
        return substitute?.(value)?.(sources[0]) ?? stagedReduce(primitive.op, sources[0], value.rank);
      case "contract":
        return contract(sources[0], sources[1], primitive.batchRank, primitive.depthRank, value);
      case "gather": {
        // A few rows of a narrow table are widened, and not all of it.
        const table = !primitive.blend && exampleOf(value.count) < exampleOf(sources[0].count) && uncast(sources[0]);
        if (!table) return new Value(primitive, sources, value.dtype, value.dims);
        return new Value(primitive, sources.with(0, table), table.dtype, value.dims).cast(value.dtype);
      }
      case "checked": {
        const [result, bad, badIndices] = sources;
        const position = stagedReduce("min", select(bad, iota(bad.dims), NO_FAULT), 0);
        checks.push({ position, badIndices, fail: primitive.fail });
        return result;
      }
      default:
        if (sources.length === 0) return value;
        return substitute?.(value)?.(sources[0]) ?? new Value(primitive, sources, value.dtype, value.dims);
    }
  };

  const equals = new EqualValues();
  /** For each value, the first that is equal to it, and what takes its place. */
  const seen = new Map<Value, { original: Value; rewritten: Value }>();
  const find = (value: Value) => seen.get(value) as { original: Value; rewritten: Value };
  yield* mapStepwise(topologicalOrder(program.outputs), (value) => {
    const sources = value.sources.map(find);
    const original = equals.first(
      value,
      sources.map((source) => source.original),
    );
    const rewritten =
      original !== value && isWorthSharing(value)
        ? find(original).rewritten
        : rewrite(
            value,
            sources.map((source) => source.rewritten),
          );
    seen.set(value, { original, rewritten });
  });
  return { outputs: program.outputs.map((output) => find(output).rewritten), checks };
}
