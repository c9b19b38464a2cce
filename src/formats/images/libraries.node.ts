// The codec libraries. Ops run synchronously, so each is required, not imported, when it is first used.

import { requireLibrary } from "../../core/require-library.node.ts";

export const pngLibrary = () => requireLibrary("fast-png") as Pick<typeof import("fast-png"), "encode">;
export const gifLibrary = () =>
  requireLibrary("gifuct-js") as Pick<typeof import("gifuct-js"), "parseGIF" | "decompressFrame">;
export const jpegDecoderCode = () => requireLibrary("@cwasm/jpeg-turbo/jpeg-turbo.wasm") as Uint8Array<ArrayBuffer>;
