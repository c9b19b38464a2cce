// Apart from the other string ops, since every SavedModel's save function uses it.

import { attr } from "../../core/attrs.ts";
import { fromStrings, stringsOf } from "../../core/elements.ts";
import { mergeShapes, sizeOf } from "../../core/shape.ts";
import { encodeText } from "../../core/text.ts";
import { defineOp } from "../define.ts";
import { joinBytes } from "./bytes.ts";

export const StringJoin = defineOp("StringJoin", {
  inputs: { inputs: "N * string" },
  outputs: { output: "string" },
  attrs: { N: attr.int(undefined, { minimum: 0 }), separator: attr.string("") },
  shape({ inputs }) {
    // Scalars are repeated, and nothing else is broadcast.
    const shapes = inputs.map(({ shape }) => shape).filter((shape) => shape?.length !== 0);
    if (shapes.length === 0) return [];
    return shapes.reduce((a, b) => mergeShapes(a, b, "the inputs that are not scalars"));
  },
  kernel({ inputs }, { separator }, { shapes }) {
    const glue = encodeText(separator);
    const partsAt = (i: number): Uint8Array[] => inputs.map((input) => stringsOf(input)[input.rank === 0 ? 0 : i]);
    return fromStrings(
      shapes,
      Array.from({ length: sizeOf(shapes) }, (_, i) => joinBytes(partsAt(i), glue)),
    );
  },
  gradient: null,
});
