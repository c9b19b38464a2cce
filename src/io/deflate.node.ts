import { requireLibrary } from "../core/require-library.node.ts";

/** pako is used because a writer must finish synchronously at exit, and the platform's streams are async. */
export const loadDeflate = () => requireLibrary("pako") as Pick<typeof import("pako"), "Deflate" | "constants">;
