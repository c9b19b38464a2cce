// h5wasm holds its WebAssembly in a string literal of 5 MB. Compressed, it takes a third of that in an install.

import { gzipSync } from "node:zlib";
import type { Plugin } from "rolldown";
import { parseSync, Visitor } from "rolldown/utils";

/** Emscripten's code around the literal, and its one use, which is inside an async function. */
const [DECODER, USE] = ["binaryDecode(", "wasmBinaryFile??=findWasmBinary()"];

const UNPACK = `
async function unpackBinary(text, length) {
  const packed = atob(text);
  const codes = new Uint8Array(packed.length);
  for (let i = 0; i < codes.length; i++) codes[i] = packed.charCodeAt(i);
  const reader = new Blob([codes]).stream().pipeThrough(new DecompressionStream("gzip")).getReader();
  const bytes = new Uint8Array(length);
  for (let at = 0; at < length; ) {
    const { value } = await reader.read();
    bytes.set(value, at);
    at += value.length;
  }
  return bytes;
}`;

export const packWasm: Plugin = {
  name: "pack-wasm",
  transform: {
    filter: { id: /hdf5_util\.js$/ },
    handler(code, id) {
      let found: { start: number; end: number; text: string } | undefined;
      new Visitor({
        Literal({ value, start, end }) {
          if (typeof value === "string" && value.startsWith("\0asm")) found = { start, end, text: value };
        },
      }).visit(parseSync(id, code).program);
      const [before, after] = [code.slice(0, found?.start), code.slice(found?.end)];
      if (!found || !before.endsWith(DECODER) || !after.includes(USE))
        this.error(`${id} no longer holds its WebAssembly as this build expects.`);
      const packed = gzipSync(Buffer.from(found.text, "latin1")).toString("base64");
      return [
        before.slice(0, -DECODER.length),
        `unpackBinary("${packed}", ${found.text.length}`,
        after.replace(USE, USE.replace("=", "=await ")),
        UNPACK,
      ].join("");
    },
  },
};
