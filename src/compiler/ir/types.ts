// The types of a vector's lanes.

export type IntegerType = `${"i" | "u"}${8 | 16 | 32 | 64}`;
export type FloatType = "f32" | "f64";
/** These can be loaded, selected, stored and reinterpreted, but have no arithmetic. */
export type StorageType = "f16" | "bf16";
export type ElementType = IntegerType | FloatType | StorageType;
/** A mask has the width of the lanes that it chooses between. */
export type MaskType = `m${8 | 16 | 32 | 64}`;
export type LaneType = ElementType | MaskType;

export type TypeKind = "signed" | "unsigned" | "float" | "storage" | "mask";
export type LaneBytes = 1 | 2 | 4 | 8;

const BY_KIND: Record<TypeKind, Partial<Record<LaneBytes, LaneType>>> = {
  signed: { 1: "i8", 2: "i16", 4: "i32", 8: "i64" },
  unsigned: { 1: "u8", 2: "u16", 4: "u32", 8: "u64" },
  float: { 4: "f32", 8: "f64" },
  storage: { 2: "f16" },
  mask: { 1: "m8", 2: "m16", 4: "m32", 8: "m64" },
};

export const laneTypes = Object.fromEntries([
  ...Object.entries(BY_KIND).flatMap(([kind, types]) =>
    Object.entries(types).map(([bytes, type]) => [type, { kind, bytes: Number(bytes) }]),
  ),
  ["bf16", { kind: "storage", bytes: 2 }],
]) as Readonly<Record<LaneType, { readonly kind: TypeKind; readonly bytes: LaneBytes }>>;

export const typeWith = (kind: TypeKind, bytes: number): LaneType => BY_KIND[kind][bytes as LaneBytes] as LaneType;

/** The type of another kind that has the same width. */
export const asKind = (type: LaneType, kind: TypeKind): LaneType => typeWith(kind, laneTypes[type].bytes);

export const bitsIn = (type: LaneType): number => 8 * laneTypes[type].bytes;

export const signBitOf = (type: LaneType): bigint => 1n << BigInt(bitsIn(type) - 1);

export const isIntegerType = (type: LaneType): boolean =>
  laneTypes[type].kind === "signed" || laneTypes[type].kind === "unsigned";

/** What a back end has for each type, in one of its tables of instructions. */
export type ByType<T> = Partial<Record<LaneType, T>>;

/** Entries for the types of these kinds, from the narrowest to the widest. */
export function byWidth<T>(kinds: readonly TypeKind[], entries: readonly (T | undefined)[]): ByType<T> {
  return Object.fromEntries(kinds.flatMap((kind) => Object.values(BY_KIND[kind]).map((type, i) => [type, entries[i]])));
}

export const forEveryType = <T>(entry: T): ByType<T> =>
  Object.fromEntries(Object.keys(laneTypes).map((type) => [type, entry]));

const float = new Float32Array(1);
const word = new Int32Array(float.buffer);

export function bitsOfFloat(value: number): number {
  float[0] = value;
  return word[0];
}

const ARRAYS = { 1: Int8Array, 2: Int16Array, 4: Int32Array };

/** The memory of a vector whose lane `i` is `value + i * step`. Integers wrap. */
export function encodeLanes(type: LaneType, lanes: number, value: number | bigint, step: number): ArrayBufferLike {
  const { kind, bytes } = laneTypes[type];
  if (kind === "float") return new (bytes === 4 ? Float32Array : Float64Array)(lanes).fill(Number(value)).buffer;
  if (bytes === 8) return new BigInt64Array(lanes).map((_, i) => BigInt(value) + BigInt(i * step)).buffer;
  const values = new ARRAYS[bytes](lanes);
  for (let i = 0; i < lanes; i++) values[i] = Number(value) + i * step;
  return values.buffer;
}
