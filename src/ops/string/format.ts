// Tensors as text, in the layout that tf.print has in TensorFlow.

import { attr } from "../../core/attrs.ts";
import { isComplex, isFloat, isHandle } from "../../core/dtypes.ts";
import { fromStrings, numbersOf, stringsOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { indicesUpTo, stridesOf } from "../../core/shape.ts";
import type { HostTensor } from "../../core/tensor.ts";
import { encodeText } from "../../core/text.ts";
import { defineOp } from "../define.ts";
import { fromBinary, joinBytes, toBinary } from "./bytes.ts";
import { formatFloat } from "./printf.ts";

const ESCAPES: Readonly<Record<string, string>> = { "\n": "n", "\r": "r", "\t": "t", '"': '"', "'": "'", "\\": "\\" };

/** A C string literal. Bytes beyond ASCII are left alone, so that UTF-8 stays readable. */
function quote(text: Uint8Array): string {
  const escaped = toBinary(text).replace(
    /["'\\]|[^ -~\x80-\xff]/g,
    (character) => `\\${ESCAPES[character] ?? character.charCodeAt(0).toString(8).padStart(3, "0")}`,
  );
  return `"${escaped}"`;
}

/** Uses the type's guaranteed number of digits if they read back as the same value, and otherwise its maximum. */
function formatExactly(value: number, isDouble: boolean): string {
  const short = formatFloat(value, "general", isDouble ? 15 : 6);
  const readBack = isDouble ? Number(short) : Math.fround(Number(short));
  return readBack === value ? short : formatFloat(value, "general", isDouble ? 17 : 9);
}

function elementWriter(tensor: HostTensor): (index: number) => string {
  if (tensor.dtype === "string") return (index) => quote(stringsOf(tensor)[index]);
  if (!isFloat(tensor.dtype)) return (index) => String(tensor.storage[index]);
  const numbers = numbersOf(tensor);
  return (index) => formatExactly(numbers[index], tensor.dtype === "float64");
}

/** Shows `summarize` entries at each end of each axis, or all when it is negative. Each character is a byte. */
function summarizeTensor(tensor: HostTensor, summarize: number): string {
  const { dtype, shape, rank, size } = tensor;
  const edge = summarize < 0 ? size : Math.min(summarize, size);
  if (rank === 0 && edge === 0) return "...";
  if (isComplex(dtype) || isHandle(dtype)) {
    const marks = new Array(edge).fill("?").join(" ") + (edge < size ? "..." : "");
    return rank > 0 ? `[${marks}]` : marks;
  }
  const [write, strides] = [elementWriter(tensor), stridesOf(shape)];
  const render = (axis: number, offset: number): string => {
    if (axis === rank) return write(offset);
    const length = shape[axis];
    const gap = axis === rank - 1 ? " " : "\n".repeat(rank - axis - 1) + " ".repeat(axis + 1);
    const entries = (start: number, count: number): string[] =>
      indicesUpTo(count).map((i) => render(axis + 1, offset + (start + i) * strides[axis]));
    if (length <= 2 * edge) return `[${entries(0, length).join(gap)}]`;
    return `[${[entries(0, edge).join(gap), "...", ...entries(length - edge, edge)].join(gap)}]`;
  };
  return render(0, 0);
}

export const StringFormat = defineOp("StringFormat", {
  inputs: { inputs: "list(T)" },
  outputs: { output: "string" },
  attrs: { T: attr.types(), template: attr.string("%s"), placeholder: attr.string("%s"), summarize: attr.int(3) },
  shape({ inputs }, { template, placeholder }) {
    const count = Math.max(0, template.split(placeholder).length - 1);
    if (count !== inputs.length) {
      throw invalidArgument(`the template has ${count} placeholders, but there are ${inputs.length} inputs.`);
    }
    return [];
  },
  kernel({ inputs }, { template, placeholder, summarize }) {
    const parts = template
      .split(placeholder)
      .flatMap((text, i) => [encodeText(text), fromBinary(inputs[i] ? summarizeTensor(inputs[i], summarize) : "")]);
    return fromStrings([], [joinBytes(parts)]);
  },
});
