// Converts tensors to and from nested JSON arrays. Values that JSON lacks become strings, and bytes become {"b64":
// ...}.

import { isUtf8 } from "node:buffer";
import { base64Decode, base64Encode } from "@bufbuild/protobuf/wire";
import { fromValues } from "../core/create.ts";
import { type DType, isBig } from "../core/dtypes.ts";
import { invalidArgument } from "../core/errors.ts";
import { isPlainObject } from "../core/nest.ts";
import { MAX_RANK } from "../core/shape.ts";
import type { Complex, Tensor } from "../core/tensor.ts";
import { decodeText } from "../core/text.ts";

export function elementToJson(element: number | bigint | boolean | Uint8Array | Complex): unknown {
  if (element instanceof Uint8Array) return isUtf8(element) ? decodeText(element) : { b64: base64Encode(element) };
  if (typeof element === "object") return { real: elementToJson(element.real), imag: elementToJson(element.imag) };
  if (typeof element === "bigint") return Number.isSafeInteger(Number(element)) ? Number(element) : String(element);
  return typeof element === "number" && !Number.isFinite(element) ? String(element) : element;
}

export function tensorToJson(tensor: Tensor): unknown {
  let next = 0;
  const visit = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(visit);
    // Uses the stored bytes, since decoded text has lost any that were not UTF-8.
    return elementToJson((typeof value === "string" ? tensor.host().storage[next++] : value) as number | Uint8Array);
  };
  return visit(tensor.arraySync());
}

/** Whether an object is one element of a tensor, and not a set of tensors by name. */
export const isElementObject = (value: object): boolean => /^(b64|imag,real)$/.test(Object.keys(value).sort().join());

function elementFromJson(value: unknown, dtype: DType): unknown {
  if (dtype === "string") {
    if (!isPlainObject(value) || typeof value.b64 !== "string") return value;
    try {
      return base64Decode(value.b64);
    } catch (cause) {
      throw invalidArgument("a b64 field does not hold base64.", { cause });
    }
  }
  if (isBig(dtype) && Number.isInteger(value) && !Number.isSafeInteger(value)) {
    throw invalidArgument(`${value} is too large to be exact as a JSON number. Write it in quotes.`);
  }
  if (isPlainObject(value) && isElementObject(value)) {
    return { real: numberFromJson(value.real), imag: numberFromJson(value.imag) };
  }
  return isBig(dtype) && typeof value === "string" && /^-?\d+$/.test(value) ? BigInt(value) : numberFromJson(value);
}

const numberFromJson = (value: unknown): unknown =>
  value === "NaN" || value === "Infinity" || value === "-Infinity" ? Number(value) : value;

export function tensorFromJson(json: unknown, dtype: DType): Tensor {
  // Values that do not suit the dtype, or are nested too deeply, are left for `fromValues` to refuse.
  const visit = (value: unknown, depth: number): unknown => {
    if (!Array.isArray(value)) return elementFromJson(value, dtype);
    return depth > MAX_RANK ? value : value.map((entry) => visit(entry, depth + 1));
  };
  return fromValues(visit(json, 0), dtype);
}
