// Strings are bytes, not necessarily UTF-8. This file imports no op, so definitions may use it as they load.

import { allocate } from "../../core/dtypes.ts";
import { fromStrings, stringsOf } from "../../core/elements.ts";
import type { HostTensor } from "../../core/tensor.ts";

/** JavaScript limits the number of arguments in one call. */
const ARGUMENTS_PER_CALL = 4096;

/** A JavaScript string with one character for each byte. Unlike decoding, this loses nothing. */
export function toBinary(bytes: Uint8Array): string {
  if (bytes.length <= ARGUMENTS_PER_CALL) return Reflect.apply(String.fromCharCode, undefined, bytes);
  let binary = "";
  for (let at = 0; at < bytes.length; at += ARGUMENTS_PER_CALL) {
    binary += toBinary(bytes.subarray(at, at + ARGUMENTS_PER_CALL));
  }
  return binary;
}

export function fromBinary(binary: string): Uint8Array {
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return bytes;
}

export function joinBytes(parts: readonly Uint8Array[], separator: Uint8Array = new Uint8Array(0)): Uint8Array {
  const gaps = Math.max(0, parts.length - 1) * separator.length;
  const joined = allocate(
    "uint8",
    parts.reduce((length, part) => length + part.length, gaps),
  );
  let at = 0;
  for (let i = 0; i < parts.length; i++) {
    if (i > 0) joined.set(separator, at - separator.length);
    joined.set(parts[i], at);
    at += parts[i].length + separator.length;
  }
  return joined;
}

/** ASCII white space. */
export const isSpace = (byte: number): boolean => byte === 0x20 || (byte >= 0x09 && byte <= 0x0d);

/** Whether a byte continues a UTF-8 character. */
export const isContinuation = (byte: number): boolean => (byte & 0xc0) === 0x80;

export function strip(bytes: Uint8Array): Uint8Array {
  let [start, end] = [0, bytes.length];
  while (start < end && isSpace(bytes[start])) start++;
  while (start < end && isSpace(bytes[end - 1])) end--;
  return bytes.subarray(start, end);
}

export function mapStrings(input: HostTensor, change: (text: Uint8Array, index: number) => Uint8Array): HostTensor {
  return fromStrings(input.dims, stringsOf(input).map(change));
}
