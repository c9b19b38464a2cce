import { requireLibrary } from "../core/require-library.node.ts";

/** The platform's own compressor cannot be driven without awaiting, as a writer must at the process's exit. */
export const loadDeflate = () => requireLibrary("pako") as Pick<typeof import("pako"), "Deflate" | "constants">;
