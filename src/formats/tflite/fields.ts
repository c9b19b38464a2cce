// Reads a FlatBuffer by a description of its tables. The library follows offsets without checking them, so each is
// checked here first.

import { ByteBuffer } from "flatbuffers";
import { dataLoss, unimplemented } from "../../core/errors.ts";

export class Reader extends ByteBuffer {
  /** Offsets may share their targets, so a small file could otherwise describe billions of entries. */
  #entriesLeft = 4 * this.capacity();

  /** Gives `position` back, if `size` bytes lie there. */
  within(position: number, size: number): number {
    if (position >= 0 && size >= 0 && position + size <= this.capacity()) return position;
    throw dataLoss(`it refers to byte ${position + size}, but has ${this.capacity()}.`);
  }

  slice(position: number, size: number): Uint8Array {
    return this.bytes().subarray(this.within(position, size), position + size);
  }

  /** The place of the first entry, and the number of entries, of the vector that the offset at `position` leads to. */
  vectorAt(position: number, entrySize: number): [start: number, length: number] {
    this.within(this.__indirect(position), 4);
    const length = this.__vector_len(position);
    return [this.within(this.__vector(position), length * entrySize), length];
  }

  countEntries(count: number): void {
    this.#entriesLeft -= count;
    if (this.#entriesLeft < 0) throw dataLoss("it describes more entries than it has room for.");
  }
}

export interface Field<T> {
  /** The bytes that it takes in a table or a vector. */
  readonly size: number;
  /** The value of a field that is left out. */
  readonly absent: T;
  read(reader: Reader, position: number): T;
}

/** A table's fields, in the order of their slots. */
export type Fields = Readonly<Record<string, Field<unknown>>>;
export type Decoded<F extends Fields> = { readonly [K in keyof F]: F[K]["absent"] };

const number = (size: number, read: Field<number>["read"]): Field<number> => ({ size, absent: 0, read });

export const int8 = number(1, (reader, at) => reader.readInt8(at));
export const uint8 = number(1, (reader, at) => reader.readUint8(at));
export const uint16 = number(2, (reader, at) => reader.readUint16(at));
export const int32 = number(4, (reader, at) => reader.readInt32(at));
export const float32 = number(4, (reader, at) => reader.readFloat32(at));
/** For sizes, offsets and zero points, which a double holds exactly. */
export const int64 = number(8, (reader, at) => Number(reader.readInt64(at)));
export const bool: Field<boolean> = { size: 1, absent: false, read: (reader, at) => reader.readUint8(at) !== 0 };

/** Holds the slot of a field that is not read. */
export const unread: Field<undefined> = { size: 0, absent: undefined, read: () => undefined };

export const withDefault = <T>(field: Field<T>, absent: T): Field<T> => ({ ...field, absent });

export const enumeration = <const T>(what: string, values: readonly T[]): Field<T> => ({
  size: 1,
  absent: values[0],
  read(reader, at) {
    const code = reader.readUint8(at);
    if (code < values.length) return values[code];
    throw unimplemented(`${what} ${code} is not supported.`);
  },
});

/** A view on the file's own bytes. */
export const bytes: Field<Uint8Array> = {
  size: 4,
  absent: new Uint8Array(),
  read: (reader, at) => reader.slice(...reader.vectorAt(at, 1)),
};

export const text: Field<string> = {
  size: 4,
  absent: "",
  read(reader, at) {
    reader.countEntries(reader.vectorAt(at, 1)[1] >> 4);
    return reader.__string(at) as string;
  },
};

export const vector = <T>(entry: Field<T>): Field<readonly T[]> => ({
  size: 4,
  absent: [],
  read(reader, at) {
    const [start, length] = reader.vectorAt(at, entry.size);
    reader.countEntries(length);
    const entries = new Array<T>(length);
    for (let i = 0; i < length; i++) entries[i] = entry.read(reader, start + i * entry.size);
    return entries;
  },
});

export function table<F extends Fields>(fields: F): Field<Decoded<F>> {
  const slots = Object.entries(fields);
  return {
    size: 4,
    absent: Object.fromEntries(slots.map(([name, { absent }]) => [name, absent])) as Decoded<F>,
    read(reader, at) {
      const start = reader.within(reader.__indirect(at), 4);
      const vtable = reader.within(start - reader.readInt32(start), 4);
      reader.within(vtable, reader.readInt16(vtable));
      const decoded: Record<string, unknown> = {};
      slots.forEach(([name, field], slot) => {
        const offset = reader.__offset(start, 4 + 2 * slot);
        decoded[name] = offset ? field.read(reader, reader.within(start + offset, field.size)) : field.absent;
      });
      return decoded as Decoded<F>;
    },
  };
}

/** The table of a union, which is read once the field before it has told its type. */
export const union: Field<<T>(member: Field<T>) => T> = {
  size: 4,
  absent: ({ absent }) => absent,
  read: (reader, at) => (member) => member.read(reader, at),
};
