// The values of attributes to and from their protocol buffers.

import { create, type MessageInitShape } from "@bufbuild/protobuf";
import type { AttrKind, AttrSpec, AttrValue, FunctionRef } from "../core/attrs.ts";
import { invalidArgument, unimplemented } from "../core/errors.ts";
import { decodeText, encodeText } from "../core/text.ts";
import { type AttrValue as AttrValueProto, AttrValueSchema, type NameAttrList } from "./protos/attr_value_pb.ts";
import {
  dtypeFromProto,
  dtypeToProto,
  shapeFromProto,
  shapeToProto,
  tensorFromProto,
  tensorToProto,
} from "./tensor-proto.ts";

/** The field of an `AttrValue`, and of its list, that holds each kind. */
const FIELDS = {
  string: "s",
  int: "i",
  float: "f",
  bool: "b",
  type: "type",
  shape: "shape",
  tensor: "tensor",
  func: "func",
} as const satisfies Record<AttrKind, string>;

type Conversion = (value: never) => unknown;
type Conversions = Readonly<Record<Exclude<AttrKind, "func">, Conversion>>;

const unchanged = (value: unknown): unknown => value;

/**
 * A string attribute may be binary, such as a serialized message. Its non-ASCII bytes are then stored as unpaired
 * surrogates, which real text never has, so that it can be written back exactly.
 */
const ESCAPE = 0xdc00;
const ESCAPED_BYTE = /[\udc80-\udcff]/u;

function readString(bytes: Uint8Array): string {
  const text = decodeText(bytes);
  if (!text.includes("\ufffd") || encodeText(text).join() === bytes.join()) return text;
  return Array.from(bytes, (byte) => String.fromCharCode(byte < 0x80 ? byte : ESCAPE + byte)).join("");
}

export const bytesOfString = (text: string): Uint8Array =>
  ESCAPED_BYTE.test(text) ? Uint8Array.from(text, (unit) => unit.charCodeAt(0) & 0xff) : encodeText(text);

const READERS: Conversions = {
  string: readString,
  int: unchanged,
  float: unchanged,
  bool: unchanged,
  type: dtypeFromProto,
  shape: shapeFromProto,
  tensor: tensorFromProto,
};

const WRITERS: Conversions = {
  string: bytesOfString,
  int: BigInt,
  float: unchanged,
  bool: unchanged,
  type: dtypeToProto,
  shape: shapeToProto,
  tensor: tensorToProto,
};

type Kind = Pick<AttrSpec, "kind" | "list">;

/** The kind of value that a message holds. An empty list counts as one of ints. */
export function kindOfAttr({ value }: AttrValueProto): Kind | undefined {
  const kinds = Object.keys(FIELDS) as AttrKind[];
  if (value.case === "list") {
    return { kind: kinds.find((kind) => value.value[FIELDS[kind]].length > 0) ?? "int", list: true };
  }
  const kind = kinds.find((candidate) => FIELDS[candidate] === value.case);
  return kind && { kind, list: false };
}

/** Decodes an attribute's value, which `checkAttr` must then check. Ints become bigints. */
export function attrFromProto(
  proto: AttrValueProto,
  { kind, list }: Kind,
  findFunction: (reference: NameAttrList) => FunctionRef,
): unknown {
  const { value } = proto;
  const read: Conversion = kind === "func" ? findFunction : READERS[kind];
  if (value.case === "placeholder") throw unimplemented("a function that has attributes of its own is not supported.");
  if (!list && value.case === FIELDS[kind]) return read(value.value as never);
  // Old writers left an empty list unset.
  if (list && value.case === undefined) return [];
  if (list && value.case === "list") {
    const entries = value.value[FIELDS[kind]] as never[];
    const isEmpty = Object.values(FIELDS).every((field) => value.value[field].length === 0);
    if (entries.length > 0 || isEmpty) return entries.map((entry) => read(entry));
  }
  const describe = (found?: Kind): string => (found?.list ? `list(${found.kind})` : (found?.kind ?? "empty"));
  throw invalidArgument(`must be ${describe({ kind, list })}, but is ${describe(kindOfAttr(proto))}.`);
}

export function attrToProto(
  value: AttrValue,
  { kind, list }: Kind,
  nameFunction: (fn: FunctionRef) => string = ({ name }) => name,
): AttrValueProto {
  const write: Conversion = kind === "func" ? (fn: FunctionRef) => ({ name: nameFunction(fn) }) : WRITERS[kind];
  const held = list
    ? { case: "list", value: { [FIELDS[kind]]: (value as never[]).map((entry) => write(entry)) } }
    : { case: FIELDS[kind], value: write(value as never) };
  return create(AttrValueSchema, { value: held } as MessageInitShape<typeof AttrValueSchema>);
}

/** The functions that an attribute names. */
export function functionsInAttr({ value }: AttrValueProto): NameAttrList[] {
  if (value.case === "list") return value.value.func;
  return value.case === "func" ? [value.value] : [];
}
