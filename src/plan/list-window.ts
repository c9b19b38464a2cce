// How a loop in a command list reaches a list. It sees a window of the list's items, as the rows of one buffer. An index
// outside the window ends the run before that iteration has changed anything, and the host takes over for one iteration.

import type { FrameRegister, Label } from "../backends/commands/list.ts";
import { type Buffer, bytesOf, type LinkedOperand, type Linker, type TensorType } from "../backends/linker.ts";
import type { Machine } from "../backends/machine.ts";
import type { DType, TypedArray } from "../core/dtypes.ts";
import { blank, copyElements } from "../core/elements.ts";
import { type Shape, shapesEqual, sizeOf } from "../core/shape.ts";
import { HostTensor } from "../core/tensor.ts";
import { pieceOf, rowOf } from "../ops/lists/items.ts";
import type { TensorList } from "../ops/lists/tensor-list.ts";

/** A window has at most this many elements, unless one item is larger. */
const MAX_WINDOW_ELEMENTS = 2 ** 26;

const SCALARS = ["first", "count", "stride", "length", "missed"] as const;
type ScalarName = (typeof SCALARS)[number];

/** What a loop's body does with a list. */
export interface ListUse {
  readonly reads: boolean;
  /** Whether it sets or pushes items. */
  readonly writes: boolean;
  readonly pushes: boolean;
}

/** A window as one run sees it. */
export interface OpenWindow {
  readonly list: TensorList;
  readonly first: number;
  readonly rows: HostTensor;
  /** For a list that is written, a byte for each row that says whether it was. */
  readonly flags: HostTensor | undefined;
}

export class ListWindow {
  readonly use: ListUse;
  /** The loop variable that holds the list. The rows are passed in its place. */
  readonly variable: number;
  /** The argument that holds the flags. */
  readonly flagsArgument: number;
  /** The type of the items, once an access has shown it. */
  item: { readonly dtype: DType; readonly shape: Shape } | undefined;
  readonly #linker: Linker;
  readonly #scalars: Record<ScalarName, { readonly register: FrameRegister; readonly index: number }>;
  #rows: Buffer | undefined;
  #flags: Buffer | undefined;

  constructor(linker: Linker, variable: number, flagsArgument: number, use: ListUse) {
    [this.#linker, this.variable, this.flagsArgument, this.use] = [linker, variable, flagsArgument, use];
    this.#scalars = Object.fromEntries(SCALARS.map((name) => [name, linker.commands.scalar()])) as never;
  }

  /** The register that holds the list's length. */
  get length(): FrameRegister {
    return this.#scalars.length.register;
  }

  /** Whether items of this type fit the window. The first to be asked about does. */
  admits({ dtype, shape }: TensorType): boolean {
    this.item ??= { dtype, shape };
    return this.item.dtype === dtype && shapesEqual(this.item.shape, shape);
  }

  /** The position of an item in the window. For one outside it, the commands jump to `miss`. */
  locate(index: FrameRegister, miss: Label): FrameRegister {
    const { commands } = this.#linker;
    const { first, count, missed } = this.#scalars;
    const [position, outside, inside] = [
      commands.multiplyAdd(index, first.register, commands.constant(-1)),
      commands.label(),
      commands.label(),
    ];
    commands.jumpIf(index, "<", first.register, outside);
    commands.jumpIf(position, "<", count.register, inside);
    commands.place(outside);
    commands.move(index, missed.register);
    commands.jump(miss);
    commands.place(inside);
    return position;
  }

  row(position: FrameRegister): Buffer {
    const { reads, writes } = this.use;
    const { dtype, shape } = this.item as LinkedOperand;
    this.#rows ??= this.#linker.input(this.variable, 0, !writes ? "read" : reads ? "readWrite" : "write");
    const register = this.#linker.commands.multiplyAdd(this.#rows.register, position, this.#scalars.stride.register);
    return { register, bytes: bytesOf({ dtype, size: sizeOf(shape) }), into: [] };
  }

  markWritten(position: FrameRegister): void {
    const { commands } = this.#linker;
    this.#flags ??= this.#linker.input(this.flagsArgument, 1, "readWrite");
    commands.store(
      { ...this.#flags, register: commands.multiplyAdd(this.#flags.register, position, commands.constant(1)) },
      commands.constant(1),
    );
  }

  /** The rows from `first` on, with zeros for holes, or `undefined` if an item has another shape. */
  #gather(list: TensorList, first: number, count: number, machine: Machine): HostTensor | undefined {
    const { dtype, shape } = this.item as LinkedOperand;
    const [size, { rows }] = [sizeOf(shape), list];
    const allocate = (): HostTensor => new HostTensor(dtype, [count, ...shape], machine.allocate(dtype, count * size));
    if (!this.use.reads) return allocate();
    if (rows && (rows.isOnDevice || !shapesEqual(rows.dims.slice(1), shape))) return undefined;
    if (rows && !this.use.writes) return rows;

    const items = Array.from({ length: count }, (_, i) => list.at(first + i));
    if (items.some((item) => item && (item.isOnDevice || !shapesEqual(item.dims, shape)))) return undefined;
    const zeros = items.includes(undefined) ? blank(dtype, shape) : undefined;
    // One row serves where the list holds one item throughout, as the zeros that start a gradient do.
    if (!this.use.writes && count > 0 && items.every((item) => item === items[0]))
      return (items[0] ?? (zeros as HostTensor)).withShape([1, ...shape]);
    const stacked = allocate();
    for (const [i, item] of items.entries()) copyElements(item ?? (zeros as HostTensor), 0, stacked, i * size, size);
    return stacked;
  }

  /**
   * Opens a window of up to `limit` items on the list, around the index that the last run missed, and sets its scalars.
   * `expected` is a guess at how many items will be pushed.
   */
  open(list: TensorList, scalars: number[], limit: number, expected: number, machine: Machine): OpenWindow | undefined {
    const set = (name: ScalarName, value: number): void => {
      scalars[this.#scalars[name].index] = value;
    };
    set("length", list.length);
    if (!this.item) return { list, first: 0, rows: blank("bool", [0]), flags: undefined };
    const { dtype, shape } = this.item;
    if (list.content.dtype !== dtype) return undefined;
    const { reads, writes, pushes } = this.use;
    const most = Math.max(1, Math.floor(MAX_WINDOW_ELEMENTS / Math.max(1, sizeOf(shape))));
    const span = list.rows && !writes ? list.length : Math.min(most, pushes ? expected : limit);
    const missed = Math.min(Math.max(scalars[this.#scalars.missed.index], 0), Math.max(list.length - 1, 0));
    const first = pushes ? list.length : missed - (missed % Math.max(span, 1));
    const end = pushes ? (list.capacity < 0 ? 2 ** 31 - 1 : list.capacity) : list.length;
    const count = Math.max(0, Math.min(span, end - first));
    const rows = this.#gather(list, first, count, machine);
    const stride = bytesOf({ dtype, size: sizeOf(shape) });
    if (!rows || stride >= 2 ** 31) return undefined;
    set("first", first);
    set("count", count);
    set("stride", reads && rows.dims[0] < count ? 0 : stride);
    return { list, first, rows, flags: writes ? blank("bool", [count]) : undefined };
  }

  /** The list after a run. */
  close({ list, first, rows, flags }: OpenWindow, scalars: readonly number[]): TensorList {
    const length = scalars[this.#scalars.length.index];
    if (!flags) return length === list.length ? list : list.resize(length);
    const written = flags.storage as TypedArray as Uint8Array;
    const unwritten = written.indexOf(0);
    if (first === 0 && length > 0 && length === (unwritten < 0 ? written.length : unwritten))
      return list.withRows(pieceOf(rows, 0, rows.dims.with(0, length)));
    let changed = list;
    for (let row = written.indexOf(1); row >= 0; row = written.indexOf(1, row + 1))
      changed = changed.with(first + row, rowOf(rows, row));
    return changed;
  }
}
