// Reads text files in UTF-8 or UTF-16, with any line endings.

import { concatBytes } from "../io/bytes.ts";

const LINE_FEED = 0x0a;
const CARRIAGE_RETURN = 0x0d;
const LONGEST_MARK = 3;

/** The encoding that the byte order mark at the start names, if there is one. */
function markedEncoding(bytes: Uint8Array): "utf-8" | "utf-16le" | "utf-16be" | undefined {
  const mark = (bytes[0] << 8) | bytes[1];
  if (mark === 0xfffe || mark === 0xfeff) return mark === 0xfffe ? "utf-16le" : "utf-16be";
  return mark === 0xefbb && bytes[2] === 0xbf ? "utf-8" : undefined;
}

/** A whole text file in UTF-8, with no byte order mark. */
export function toUtf8(file: Uint8Array): Uint8Array {
  const encoding = markedEncoding(file);
  if (encoding === "utf-8") return file.subarray(LONGEST_MARK);
  return encoding ? new TextEncoder().encode(new TextDecoder(encoding).decode(file)) : file;
}

/** Lines end in LF or CRLF. A lone CR ends one only where there is no LF, since a token may hold it otherwise. */
export function splitLines(text: string): string[] {
  const lines = text.split(text.includes("\n") ? /\r?\n/ : "\r");
  return lines.at(-1) === "" ? lines.slice(0, -1) : lines;
}

/** The chunks of a text file in UTF-8, with no byte order mark. Only a mark says that a file is UTF-16. */
export async function* utf8Chunks(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  let head: Uint8Array | undefined = new Uint8Array();
  let decoder: InstanceType<typeof TextDecoder> | undefined;
  const encoder = new TextEncoder();
  const recode = (chunk: Uint8Array): Uint8Array =>
    decoder ? encoder.encode(decoder.decode(chunk, { stream: true })) : chunk;
  const start = (bytes: Uint8Array): Uint8Array => {
    const encoding = markedEncoding(bytes);
    if (encoding === "utf-8") return bytes.subarray(LONGEST_MARK);
    decoder = encoding && new TextDecoder(encoding);
    return recode(bytes);
  };
  for await (const chunk of chunks) {
    if (!head) yield recode(chunk);
    else {
      head = concatBytes([head, chunk]);
      if (head.length < LONGEST_MARK) continue;
      yield start(head);
      head = undefined;
    }
  }
  if (head) yield start(head);
  if (decoder) yield encoder.encode(decoder.decode());
}

function joinLine(parts: readonly Uint8Array[]): Uint8Array {
  const line = concatBytes(parts);
  return line.at(-1) === CARRIAGE_RETURN ? line.subarray(0, -1) : line;
}

/** The lines of a text file, which end in LF or CRLF. Their bytes need not be valid UTF-8. */
export async function* parseLines(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  let parts: Uint8Array[] = [];
  for await (const chunk of utf8Chunks(chunks)) {
    let start = 0;
    for (let end = chunk.indexOf(LINE_FEED); end >= 0; end = chunk.indexOf(LINE_FEED, start)) {
      yield joinLine([...parts, chunk.subarray(start, end)]);
      [parts, start] = [[], end + 1];
    }
    if (start < chunk.length) parts.push(chunk.subarray(start));
  }
  if (parts.length > 0) yield joinLine(parts);
}
