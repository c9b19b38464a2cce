import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

/**
 * Loads a library synchronously, for code that cannot await; a `.wasm` file gives its bytes. Pass the name as a string
 * literal: the build collects the names, and replaces this module with one that bundlers can follow.
 */
export function requireLibrary(name: string): unknown {
  const require = createRequire(import.meta.url);
  return name.endsWith(".wasm") ? readFileSync(require.resolve(name)) : require(name);
}
