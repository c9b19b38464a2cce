// Fields of any protocol buffer message, to and from tensors. A field that is a message is its serialized bytes.

import { createFileRegistry, type DescField, ScalarType } from "@bufbuild/protobuf";
import { BinaryReader, BinaryWriter, WireType } from "@bufbuild/protobuf/wire";
import { FileDescriptorSetSchema } from "@bufbuild/protobuf/wkt";
import { attr } from "../../core/attrs.ts";
import { allocate, type DType, isBig } from "../../core/dtypes.ts";
import { blank, fromNumbers, fromStrings, numbersOf, stringsOf } from "../../core/elements.ts";
import { dataLoss, invalidArgument, messageOf, unimplemented } from "../../core/errors.ts";
import { mergeDims, mergeShapes, UNKNOWN, withRankAtLeast } from "../../core/shape.ts";
import { encodeText } from "../../core/text.ts";
import { bytesOfString } from "../../formats/attr-value.ts";
import { decodeMessage } from "../../formats/message.ts";
import { defineOp } from "../define.ts";
import type { AttrValues, Site } from "../definition.ts";

type Element = number | bigint | boolean | Uint8Array;
/** The name that the reader's and the writer's methods share. */
type Kind = "double";

const messageAttrs = {
  message_type: attr.string(),
  field_names: attr.strings(),
  descriptor_source: attr.string("local://"),
};

/** The dtypes that can hold each kind of field, by the first pattern that matches. */
const DTYPES: readonly (readonly [RegExp, readonly DType[]])[] = [
  [/double/, ["float64"]],
  [/float/, ["float32", "float64"]],
  [/bool/, ["bool"]],
  [/bytes/, ["string"]],
  [/^(uint|fixed)32/, ["uint32", "uint64"]],
  [/^(uint|fixed)64/, ["uint64"]],
  [/32/, ["int32", "int64"]],
  [/64/, ["int64"]],
];

function kindOf({ scalar, message }: DescField): Kind {
  if (message || scalar === ScalarType.STRING) return "bytes" as Kind;
  return ScalarType[scalar ?? ScalarType.INT32].toLowerCase() as Kind;
}

function wireTypeOf(kind: string): WireType {
  if (kind === "bytes") return WireType.LengthDelimited;
  return /double|fixed64/.test(kind) ? WireType.Bit64 : /float|fixed32/.test(kind) ? WireType.Bit32 : WireType.Varint;
}

function fieldsOf(attrs: AttrValues<typeof messageAttrs>, dtypes: readonly DType[], { resources }: Site) {
  const { descriptor_source: source, message_type, field_names } = attrs;
  if (source === "local://" || source === "")
    throw unimplemented(
      'no message types are built in. Give descriptor_source: a FileDescriptorSet\'s path, or "bytes://" and its bytes.',
    );
  const bytes = source.startsWith("bytes://")
    ? bytesOfString(source).subarray("bytes://".length)
    : resources.readFile(source);
  const message = createFileRegistry(decodeMessage(FileDescriptorSetSchema, bytes)).getMessage(message_type);
  if (!message) throw invalidArgument(`descriptor_source has no message type ${message_type}.`);
  return field_names.map((name, i) => {
    const field = message.fields.find((each) => each.name === name);
    if (!field) throw invalidArgument(`${message_type} has no field ${name}.`);
    if ("delimitedEncoding" in field && field.delimitedEncoding) throw unimplemented(`${name} is a group.`);
    const kind = field.fieldKind === "map" ? ("bytes" as Kind) : kindOf(field);
    const allowed = DTYPES.find(([pattern]) => pattern.test(kind))?.[1] ?? [];
    if (!allowed.includes(dtypes[i]))
      throw invalidArgument(`${name} needs ${allowed.join(" or ")}, but is given ${dtypes[i]}.`);
    return { field, kind, isRepeated: field.fieldKind === "list" || field.fieldKind === "map" };
  });
}

type Field = ReturnType<typeof fieldsOf>[0];

function readFields(bytes: Uint8Array, fields: readonly Field[]): Element[][] {
  const [reader, lists] = [new BinaryReader(bytes), fields.map((): Element[] => [])];
  while (reader.pos < reader.len) {
    const [number, wireType] = reader.tag();
    const index = fields.findIndex(({ field }) => field.number === number);
    const { kind, isRepeated } = fields[index] ?? {};
    if (index >= 0 && wireType === wireTypeOf(kind)) {
      if (!isRepeated) lists[index].length = 0;
      lists[index].push(reader[kind]());
    } else if (isRepeated && wireType === WireType.LengthDelimited) {
      for (const packed = new BinaryReader(reader.bytes()); packed.pos < packed.len; )
        lists[index].push(packed[kind]());
    } else {
      reader.skip(wireType, number);
    }
  }
  return lists;
}

/** The value that fills a row up. */
function defaultOf({ field, kind }: Field): Element {
  const declared = field.fieldKind === "scalar" || field.fieldKind === "enum" ? field.getDefaultValue() : undefined;
  if (typeof declared === "string") return encodeText(declared);
  return (
    declared ??
    (wireTypeOf(kind) === WireType.LengthDelimited ? new Uint8Array(0) : (field.enum?.values[0].number ?? 0))
  );
}

export const DecodeProtoV2 = defineOp("DecodeProtoV2", {
  inputs: { bytes: "string" },
  outputs: { sizes: "int32", values: "list(output_types)" },
  attrs: {
    ...messageAttrs,
    output_types: attr.types(),
    message_format: attr.string("binary"),
    sanitize: attr.bool(false),
  },
  shape({ bytes: { shape } }, { field_names, output_types, message_format }) {
    if (message_format !== "binary") throw unimplemented(`message_format must be binary, but is ${message_format}.`);
    const count = mergeDims(field_names.length, output_types.length, "the numbers of field_names and output_types");
    return { sizes: shape && [...shape, count], values: output_types.map(() => shape && [...shape, UNKNOWN]) };
  },
  kernel({ bytes }, attrs, context) {
    const fields = fieldsOf(attrs, attrs.output_types, context);
    const rows = stringsOf(bytes).map((message, i) => {
      try {
        return readFields(message, fields);
      } catch (cause) {
        throw dataLoss(`element ${i} is not a ${attrs.message_type}: ${messageOf(cause)}`, { cause });
      }
    });
    const values = attrs.output_types.map((dtype, i) => {
      const width = rows.reduce((most, lists) => Math.max(most, lists[i].length), 1);
      const [result, fallback] = [blank(dtype, [...bytes.dims, width]), defaultOf(fields[i])];
      for (let at = 0; at < result.size; at++) {
        const value = rows[Math.floor(at / width)][i][at % width] ?? fallback;
        (result.storage as unknown[])[at] = isBig(dtype) ? BigInt(value as number) : value;
      }
      return result;
    });
    return {
      sizes: fromNumbers(
        "int32",
        context.shapes.sizes,
        rows.flat().map(({ length }) => length),
      ),
      values,
    };
  },
  gradient: null,
});

export const EncodeProto = defineOp("EncodeProto", {
  inputs: { sizes: "int32", values: "list(Tinput_types)" },
  outputs: { bytes: "string" },
  attrs: { ...messageAttrs, Tinput_types: attr.types(undefined, undefined, { minimum: 1 }) },
  shape({ sizes, values }, { field_names }) {
    const count = mergeDims(field_names.length, values.length, "the numbers of field_names and values");
    mergeDims(sizes.shape?.at(-1) ?? UNKNOWN, count, "the last size of sizes and the number of fields");
    return [sizes, ...values]
      .map(({ shape }) => withRankAtLeast(shape, 1, "each input")?.slice(0, -1) ?? null)
      .reduce((a: readonly number[] | null, b) => mergeShapes(a, b, "the inputs' batches"), null);
  },
  kernel({ sizes, values }, attrs, context) {
    const counts = numbersOf(sizes);
    const fields = fieldsOf(attrs, attrs.Tinput_types, context)
      .map((field, index) => ({ ...field, index }))
      .sort((a, b) => a.field.number - b.field.number);
    const messages = allocate("string", sizes.size / fields.length).map((_, row) => {
      const writer = new BinaryWriter();
      for (const { field, kind, isRepeated, index } of fields) {
        const [count, width] = [counts[row * fields.length + index], values[index].dims.at(-1) as number];
        if (count < 0 || count > Math.min(width, isRepeated ? width : 1))
          throw invalidArgument(`${field.name} cannot have ${count} values in row ${row}.`);
        const isPacked = field.fieldKind === "list" && field.packed && count > 0;
        if (isPacked) writer.tag(field.number, WireType.LengthDelimited).fork();
        for (const value of values[index].storage.slice(row * width, row * width + count)) {
          if (!isPacked) writer.tag(field.number, wireTypeOf(kind));
          writer[kind]((kind.endsWith("32") ? Number(value) : value) as number);
        }
        if (isPacked) writer.join();
      }
      return writer.finish();
    });
    return fromStrings(context.shapes, messages);
  },
  gradient: null,
});
