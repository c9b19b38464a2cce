// Finds the largest elements of each row, in order. NaN counts as the largest value, and equal elements keep their order.
//
// The kernel collects candidates that beat the k-th best so far. Whenever its list is full it sorts it, and keeps k.
// So most elements cost one lane of a comparison, and a full sort is one radix sort.

import { custom, eachRow, shareRows } from "../../compiler/custom.ts";
import type { KernelBuilder } from "../../compiler/ir/builder.ts";
import { bytesOf, laneTypeOf } from "../../compiler/ir/casts.ts";
import type { Int, Vec } from "../../compiler/ir/instructions.ts";
import { asKind, bitsIn, type LaneType, laneTypes, signBitOf } from "../../compiler/ir/types.ts";
import { lanesFor } from "../../compiler/templates/formula.ts";
import type { Value } from "../../compiler/value.ts";
import { type DType, isFloat } from "../../core/dtypes.ts";
import { fromNumbers } from "../../core/elements.ts";
import type { Shape } from "../../core/shape.ts";
import type { HostTensor } from "../../core/tensor.ts";

/** Up to this many records, an insertion sort is quicker than the tables of a radix sort. */
const FEW_RECORDS = 48;
const DIGITS = 256;

type Element = number | bigint;

const exceeds = (a: Element, b: Element): boolean => a > b || (Number.isNaN(a) && !Number.isNaN(b));

function rankByComparing({ storage, dims }: HostTensor, [rows, count]: Shape): HostTensor {
  const [elements, length] = [storage as ArrayLike<Element>, dims[1]];
  const columns = new Int32Array(rows * count);
  for (let row = 0; row < rows; row++) {
    const [start, first] = [row * length, row * count];
    for (let column = 0; column < length; column++) {
      let place = Math.min(column, count);
      for (; place > 0 && exceeds(elements[start + column], elements[start + columns[first + place - 1]]); place--)
        if (place < count) columns[first + place] = columns[first + place - 1];
      if (place < count) columns[first + place] = column;
    }
  }
  return fromNumbers("int32", [rows, count], columns);
}

/** An unsigned integer that is smaller for a larger element. */
function keyOf(k: KernelBuilder, x: Vec): Vec {
  const { kind } = laneTypes[x.type];
  if (kind !== "float") return k.xor(k.unsigned(x), kind === "signed" ? signBitOf(x.type) - 1n : -1);
  // Adding zero turns -0 into 0.
  const bits = k.unsigned(k.add(x, 0));
  const isNegative = k.unary("signMask", k.signed(bits));
  return k.keep(k.select(isNegative, bits, k.xor(bits, signBitOf(x.type) - 1n)), k.eq(x, x));
}

/** Stable sorts of records in memory, each a key and then an int32 column. */
class Records {
  readonly #k: KernelBuilder;
  readonly #keyType: LaneType;
  readonly keyBytes: number;
  readonly bytes: number;

  constructor(k: KernelBuilder, keyType: LaneType) {
    this.#k = k;
    this.#keyType = keyType;
    this.keyBytes = bitsIn(keyType) / 8;
    this.bytes = 2 * this.keyBytes;
  }

  key(at: Int, offset = 0): Vec {
    return this.#k.load(this.#keyType, { base: at, offset }, "single");
  }
  column(at: Int, offset = 0): Int {
    return this.#k.loadInt({ base: at, offset: offset + this.keyBytes });
  }
  write(at: Int, key: Vec, column: Int): void {
    this.#k.store({ base: at }, key, "single");
    this.#k.storeInt({ base: at, offset: this.keyBytes }, column);
  }

  #insertionSort(start: Int, end: Int): void {
    const k = this.#k;
    k.range(start, end, this.bytes, (next) => {
      const [key, column, hole] = [this.key(next), this.column(next), k.set(next)];
      k.while(hole, "!=", start, () => {
        const before = this.key(hole, -this.bytes);
        k.if(k.any(k.lt(key, before)), "==", 0, () => k.break());
        this.write(hole, before, this.column(hole, -this.bytes));
        k.advance(hole, -this.bytes);
      });
      this.write(hole, key, column);
    });
  }

  /** One pass for each byte of the key. Their number is even, so the records end where they began. */
  #radixSort(start: Int, spare: Int, count: Int): void {
    const k = this.#k;
    const [from, to] = [k.set(start), k.set(spare)];
    const eachSlot = (body: (slot: Int) => void): void =>
      k.range(0, k.set(4 * DIGITS), 4, (offset) => body(k.add(k.scratch, offset)));
    k.range(0, k.set(this.keyBytes), 1, (byte) => {
      /** Calls `body` with each record and the count of its digit, which it then raises. */
      const tally = (body: (record: Int, seen: Int) => void): void => {
        const record = k.set(from);
        k.repeat(count, () => {
          const slot = { base: k.scratch, index: k.int("shl", k.loadInt({ base: record, index: byte }, "u8"), 2) };
          const seen = k.loadInt(slot);
          body(record, seen);
          k.storeInt(slot, k.add(seen, 1));
          k.advance(record, this.bytes);
        });
      };
      eachSlot((slot) => k.storeInt({ base: slot }, 0));
      tally(() => {});
      const total = k.set(0);
      eachSlot((slot) => {
        const own = k.loadInt({ base: slot });
        k.storeInt({ base: slot }, total);
        k.advance(total, own);
      });
      tally((record, place) => this.write(k.add(to, k.mul(place, this.bytes)), this.key(record), this.column(record)));
      const emptied = k.set(from);
      k.set(to, from);
      k.set(emptied, to);
    });
  }

  sort(start: Int, spare: Int, count: Int): void {
    const k = this.#k;
    const byInsertion = (): void => this.#insertionSort(start, k.add(start, k.mul(count, this.bytes)));
    k.if(count, "<=", FEW_RECORDS, byInsertion, () => this.#radixSort(start, spare, count));
  }
}

function emitRanking(k: KernelBuilder, dtype: DType): void {
  const [type, bytes] = [laneTypeOf(dtype), bytesOf(dtype)];
  const records = new Records(k, asKind(type, "unsigned"));
  const [length, wanted, capacity] = ["length", "count", "capacity"].map((name) => k.parameter(name));
  eachRow(k, (row, list) => {
    const elements = k.add(k.buffer("source0"), k.mul(k.mul(row, length), bytes));
    const load = (column: Int, spacing: "single" | "dense"): Vec =>
      k.load(type, { base: elements, index: k.mul(column, bytes) }, spacing);
    const [count, next] = [k.set(0), k.set(capacity)];
    const append = (column: Int): void => {
      records.write(k.add(list, k.mul(count, records.bytes)), keyOf(k, load(column, "single")), column);
      k.advance(count, 1);
    };
    k.range(0, capacity, 1, append);
    k.loop(() => {
      records.sort(list, k.add(list, k.mul(k.add(capacity, k.lanes), records.bytes)), count);
      k.if(next, ">=", length, () => k.break());
      k.set(wanted, count);
      const bar = load(records.column(k.add(list, k.mul(wanted, records.bytes)), -records.bytes), "single");
      const mayBeat = (x: Vec): Int => k.any(k.not(k.le(x, bar)));
      const lastWhole = k.sub(length, k.lanes);
      k.while(count, "<", capacity, () => {
        k.while(next, "<=", lastWhole, () => {
          k.if(mayBeat(load(next, "dense")), "!=", 0, () => k.break());
          k.advance(next, k.lanes);
        });
        const end = k.min(k.add(next, k.lanes), length);
        k.range(next, end, 1, (column) => k.if(mayBeat(load(column, "single")), "!=", 0, () => append(column)));
        k.set(end, next);
        k.if(next, ">=", length, () => k.break());
      });
    });
    const target = k.add(k.buffer("result"), k.mul(k.mul(row, wanted), 4));
    k.range(0, wanted, 1, (i) =>
      k.storeInt({ base: target, index: k.mul(i, 4) }, records.column(k.add(list, k.mul(i, records.bytes)))),
    );
  });
}

/** The int32 columns of the `count` largest elements along the last axis, largest first. */
export function largestColumns(x: Value, count: number): Value {
  const dtype = bytesOf(x.dtype) >= 4 ? x.dtype : isFloat(x.dtype) ? "float32" : "int32";
  const [length, rows] = [x.shape[x.rank - 1], x.shape.slice(0, -1).reduce((a, b) => a * b, 1)];
  return custom(
    {
      name: `top-k of ${dtype}`,
      interpret: ([elements], shape) => rankByComparing(elements, shape),
      emit: (k) => k.withLanes(lanesFor(k.target, [dtype]), () => emitRanking(k, dtype)),
      launch(_sources, _result, { lanes }) {
        const capacity = Math.min(length, Math.max(4 * count, FEW_RECORDS / 2));
        // The list may overrun by one vector, and the radix sort needs a second one.
        const workspaceBytes = 2 * (capacity + lanes) * 2 * bytesOf(dtype);
        return shareRows(rows, length / 2 + 100 * capacity, { length, count, capacity }, workspaceBytes);
      },
    },
    [x.cast(dtype).reshape([rows, length])],
    "int32",
    [rows, count],
  ).reshape(x.shape.with(-1, count));
}
