// The options of custom operators, most of which are FlexBuffers.

import { toReference } from "flatbuffers/js/flexbuffers.js";
import { dataLoss } from "../../core/errors.ts";
import { decodeMessage } from "../message.ts";
import { type NodeDef, NodeDefSchema } from "../protos/node_def_pb.ts";

type Reference = ReturnType<typeof toReference>;
type Option = number | boolean | string | readonly number[];

/** The library subtracts 64-bit offsets from numbers, which fails while they are bigints. */
class NumberView extends DataView<ArrayBuffer> {
  override getBigUint64(at: number, littleEndian?: boolean): bigint {
    return Number(super.getBigUint64(at, littleEndian)) as unknown as bigint;
  }
}

function rootOf(bytes: Uint8Array): Reference {
  const { buffer } = new Uint8Array(bytes);
  return Object.assign<Reference, object>(toReference(buffer), { dataView: new NumberView(buffer) });
}

const numberAt = (value: Reference): number => Number(value.boolValue() ?? value.floatValue() ?? value.intValue());

function entryOf(map: Reference, key: string): Reference | undefined {
  try {
    // The library's types allow only positions, but it takes keys too.
    return map.get(key as unknown as number);
  } catch (error) {
    // It throws a string for a key that is absent.
    if (typeof error !== "string") throw error;
    return undefined;
  }
}

/** The entries of a map that `defaults` names, each with the type of its default. */
export function readOptionMap<T extends Record<string, Option>>(bytes: Uint8Array, defaults: T): T {
  const map = rootOf(bytes);
  if (!map.isMap()) throw dataLoss("its options are not a map.");
  const read = (value: Reference | undefined, fallback: Option): Option => {
    if (!value) return fallback;
    if (typeof fallback === "number") return numberAt(value);
    if (typeof fallback === "boolean") return numberAt(value) !== 0;
    if (typeof fallback === "string") return value.stringValue() ?? fallback;
    return Array.from({ length: Math.min(value.length(), bytes.length) }, (_, i) => numberAt(value.get(i)));
  };
  return Object.fromEntries(
    Object.entries(defaults).map(([key, fallback]) => [key, read(entryOf(map, key), fallback)]),
  ) as T;
}

const BLOB_TYPE = 25;

/** A Flex operator stores its op's name and a NodeDef, both as strings. */
export function readFlexNode(bytes: Uint8Array): NodeDef {
  // The library would decode the string as UTF-8. A blob has the same layout.
  const stored = Object.assign<Reference, object>(rootOf(bytes).get(1), { valueType: BLOB_TYPE });
  return decodeMessage(NodeDefSchema, stored.blobValue() as Uint8Array);
}
