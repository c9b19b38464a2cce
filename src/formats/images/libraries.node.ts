// The codec libraries. Ops run synchronously, so each is required, not imported, when it is first used.

import { createRequire } from "node:module";

/** A `require` keeps alive all that it has loaded, so none is kept here. Node's module cache makes repeats cheap. */
const loader = (): NodeJS.Require => createRequire(import.meta.url);

export const pngLibrary = (): typeof import("fast-png") => loader()("fast-png");
export const gifLibrary = (): typeof import("gifuct-js") => loader()("gifuct-js");
export const jpegEncoder = (): typeof import("jpeg-js") => loader()("jpeg-js");
export const jpegDecoder = (): typeof import("@cwasm/jpeg-turbo") => loader()("@cwasm/jpeg-turbo");

/** A failed decode never releases its part of the WebAssembly stack and heap, so the next needs a new instance. */
export function discardJpegDecoder(): void {
  const { cache, resolve } = loader();
  delete cache[resolve("@cwasm/jpeg-turbo")];
}
