// Finds values that are sure to be equal. Planning asks this of every value for each new shape, so it builds no text.

import { dimsAlwaysEqual } from "../../core/shape.ts";
import { isSymbolic, type Size } from "../../core/size.ts";
import type { Primitive } from "../primitives.ts";
import type { Value } from "../value.ts";
import { viewsEqual } from "../view.ts";

/** Small enough for the engine to keep as an integer. */
const mix = (hash: number, size: Size): number =>
  (Math.imul(hash, 31) + (isSymbolic(size) ? size.id : size)) & 0x3fffffff;

function hashOf({ primitive, count }: Value, sources: readonly Value[]): number {
  let hash = mix(primitive.kind.length, count);
  for (let i = 0; i < sources.length; i++) hash = mix(hash, sources[i].id);
  if (primitive.kind === "view") return mix(hash, primitive.view.offset);
  return primitive.kind === "constant" ? primitive.tensor.rawBytes().reduce(mix, hash) : hash;
}

function primitivesEqual(a: Primitive, b: Primitive): boolean {
  if (a.kind !== b.kind) return false;
  if (a.kind === "map") return a.op === (b as typeof a).op;
  if (a.kind === "view") return viewsEqual(a.view, (b as typeof a).view);
  if (a.kind === "sizeConstant" && a.build !== (b as typeof a).build) return false;
  if (a.kind !== "constant") return JSON.stringify(a) === JSON.stringify(b);
  const bytes = (b as typeof a).tensor.rawBytes();
  return a.tensor.rawBytes().every((byte, i) => byte === bytes[i]);
}

export class EqualValues {
  readonly #byHash = new Map<number, { value: Value; sources: readonly Value[] }[]>();

  /** The first value met that equals this one. `sources` has the same for each of its sources. */
  first(value: Value, sources: readonly Value[]): Value {
    const { primitive, dtype, dims } = value;
    const { kind } = primitive;
    if (kind === "input" || kind === "checked" || (kind === "constant" && value.count !== 1)) return value;
    const hash = hashOf(value, sources);
    const candidates = this.#byHash.get(hash);
    const equal = candidates?.find(
      (other) =>
        other.value.dtype === dtype &&
        other.sources.length === sources.length &&
        other.sources.every((source, i) => source === sources[i]) &&
        dimsAlwaysEqual(other.value.dims, dims) &&
        primitivesEqual(other.value.primitive, primitive),
    );
    if (equal) return equal.value;
    if (!candidates?.push({ value, sources })) this.#byHash.set(hash, [{ value, sources }]);
    return value;
  }
}
