// Bytes to code points and back. TensorFlow's ops report where each character starts and which ones are malformed,
// which a TextDecoder alone does not tell.

import { describeValue } from "../../core/create.ts";
import { invalidArgument, unimplemented } from "../../core/errors.ts";
import { decodeText, encodeText } from "../../core/text.ts";

/** Marks bytes that are not a valid character. */
export const MALFORMED = -1;
export const MAX_CODE_POINT = 0x10ffff;
const REPLACEMENT = 0xfffd;
const BYTE_ORDER_MARK = 0xfeff;

export const isSurrogate = (codePoint: number): boolean => codePoint >= 0xd800 && codePoint <= 0xdfff;

type Visitor = (codePoint: number, start: number, end: number) => void;
export type Decoder = (bytes: Uint8Array, visit: Visitor) => void;

const utf8Length = (codePoint: number): number =>
  codePoint < 0x80 ? 1 : codePoint < 0x800 ? 2 : codePoint < 0x10000 ? 3 : 4;

export const decodeUtf8: Decoder = (bytes, visit) => {
  let start = 0;
  for (const character of decodeText(bytes)) {
    let codePoint = character.codePointAt(0) as number;
    let end = start + utf8Length(codePoint);
    if (
      codePoint === REPLACEMENT &&
      !(bytes[start] === 0xef && bytes[start + 1] === 0xbf && bytes[start + 2] === 0xbd)
    ) {
      // The decoder put this in place of one to three bytes.
      codePoint = MALFORMED;
      end = Math.min(end, bytes.length);
      while (end > start + 1 && decodeText(bytes.subarray(start, end)) !== character) end--;
    }
    visit(codePoint, start, end);
    start = end;
  }
};

/** UTF-16 or UTF-32. Where no order is given, a byte order mark may give it; else it is big-endian. */
function wideDecoder(unitBytes: 2 | 4, order: "le" | "be" | undefined): Decoder {
  return (bytes, visit) => {
    const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    const read = (at: number, little: boolean): number => {
      if (at + unitBytes > bytes.length) return MALFORMED;
      return unitBytes === 2 ? view.getUint16(at, little) : view.getUint32(at, little);
    };
    const little = order ? order === "le" : read(0, true) === BYTE_ORDER_MARK;
    let at = !order && read(0, little) === BYTE_ORDER_MARK ? unitBytes : 0;
    for (let start = 0; at < bytes.length; start = at) {
      let codePoint = read(at, little);
      at += unitBytes;
      if (unitBytes === 2 && codePoint >> 10 === 0xd800 >> 10) {
        const trail = read(at, little);
        const pairs = trail >> 10 === 0xdc00 >> 10;
        if (pairs) codePoint = String.fromCharCode(codePoint, trail).codePointAt(0) as number;
        if (pairs || trail === MALFORMED) at += unitBytes;
      }
      const valid = codePoint <= MAX_CODE_POINT && !isSurrogate(codePoint);
      visit(valid ? codePoint : MALFORMED, start, Math.min(at, bytes.length));
    }
  };
}

/** TextDecoder treats the names of ASCII and Latin-1 as Windows-1252, which TensorFlow does not. */
function directDecoder(limit: number): Decoder {
  return (bytes, visit) => {
    for (const [at, byte] of bytes.entries()) visit(byte < limit ? byte : MALFORMED, at, at + 1);
  };
}

const LONGEST_LEGACY_CHARACTER = 4;

function legacyDecoder(name: string): Decoder {
  let platform: TextDecoder;
  try {
    platform = new TextDecoder(name);
  } catch (cause) {
    throw invalidArgument(`input_encoding ${describeValue(name)} is not a known encoding.`, { cause });
  }
  if (/^(iso-2022|utf)/.test(platform.encoding)) throw unimplemented(`input_encoding ${name} is not supported.`);
  // As a stream, because Node 20 otherwise reads Windows-1252 as Latin-1.
  const decode = (part: Uint8Array): string => platform.decode(part, { stream: true }) + platform.decode();
  return (bytes, visit) => {
    for (let start = 0; start < bytes.length; ) {
      let [codePoint, length] = [REPLACEMENT, 0];
      while (codePoint === REPLACEMENT && length < LONGEST_LEGACY_CHARACTER) {
        codePoint = decode(bytes.subarray(start, start + ++length)).codePointAt(0) ?? REPLACEMENT;
      }
      if (codePoint === REPLACEMENT) [codePoint, length] = [MALFORMED, 1];
      visit(codePoint, start, start + length);
      start += length;
    }
  };
}

/** The decoder for an encoding's name, in which case and punctuation do not matter. */
export function decoderFor(name: string): Decoder {
  const plain = name.toLowerCase().replace(/[^a-z0-9]/g, "");
  const [, bits, order] = /^utf(16|32)(le|be)?$/.exec(plain) ?? [];
  if (bits) return wideDecoder(bits === "16" ? 2 : 4, order as "le" | "be" | undefined);
  if (plain === "utf8") return decodeUtf8;
  if (plain === "ascii" || plain === "usascii") return directDecoder(0x80);
  if (plain === "latin1" || plain === "iso88591") return directDecoder(0x100);
  return legacyDecoder(name);
}

export const outputEncodings = ["UTF-8", "UTF-16-BE", "UTF-32-BE"] as const;

export function encodeAs(encoding: (typeof outputEncodings)[number], text: string): Uint8Array {
  if (encoding === "UTF-8") return encodeText(text);
  const isWide = encoding === "UTF-32-BE";
  const units = isWide ? [...text] : text.split("");
  const view = new DataView(new ArrayBuffer(units.length * (isWide ? 4 : 2)));
  for (const [i, unit] of units.entries()) {
    const value = unit.codePointAt(0) as number;
    if (isWide) view.setUint32(4 * i, value);
    else view.setUint16(2 * i, value);
  }
  return new Uint8Array(view.buffer);
}
