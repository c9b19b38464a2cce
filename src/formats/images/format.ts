import { invalidArgument } from "../../core/errors.ts";

export type ImageFormat = "JPEG" | "PNG" | "GIF" | "BMP";

const SIGNATURES: readonly (readonly [ImageFormat, string])[] = [
  ["JPEG", "\xff\xd8\xff"],
  ["PNG", "\x89PNG\r\n\x1a\n"],
  ["GIF", "GIF8"],
  ["BMP", "BM"],
];

/** The format that a file's first bytes announce. */
export function imageFormatOf(bytes: Uint8Array): ImageFormat {
  const start = String.fromCharCode(...bytes.subarray(0, 8));
  const found = SIGNATURES.find(([, signature]) => start.startsWith(signature));
  if (!found) throw invalidArgument(`the ${bytes.length} bytes are not a JPEG, PNG, GIF or BMP image.`);
  return found[0];
}
