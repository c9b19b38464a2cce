// Finds the native addon koffi at run time, since it cannot be bundled.

import nodeModule from "node:module";
import { denoPermits } from "./permissions.node.ts";

/** Looked up by name, because webpack rewrites the calls of any `require` that it sees being made. */
export const createRequire: typeof nodeModule.createRequire = Reflect.get(nodeModule, "createRequire");

/**
 * The files from which to look for packages. In a bundle made into CommonJS `import.meta` is empty, and webpack fills it
 * with a path of the machine that made the bundle. The program's main script is then the best guide.
 */
const ORIGINS = [() => import.meta.url, () => __filename, () => process.argv[1]];

export interface LoadedKoffi<Koffi> {
  readonly koffi: Koffi;
  /** The path that another thread must `require`. */
  readonly path: string;
}

function findKoffi(): { require: NodeJS.Require; path: string } {
  for (const origin of ORIGINS) {
    try {
      const require = createRequire(origin());
      return { require, path: require.resolve("koffi") };
    } catch {
      // koffi is not found from this origin, or this kind of module does not have the origin.
    }
  }
  throw new Error("the optional package koffi is not installed (npm install koffi)");
}

/** Throws an error that says why, where koffi cannot be loaded. */
export function loadKoffi<Koffi extends { load: unknown }>(): LoadedKoffi<Koffi> {
  if (!denoPermits("ffi") || !denoPermits("read")) throw new Error("koffi needs Deno's --allow-ffi and --allow-read");
  // Bun 1.3 ends the process in koffi's finalizers. 1.5 is the first version that is known not to.
  if (/^(0|1\.[0-4])\./.test(process.versions.bun ?? "")) throw new Error("koffi needs Bun 1.5 or later");
  const { require, path } = findKoffi();
  const koffi = require(path) as Koffi;
  // Threads load the addon itself. That is quicker, and needs no preloaded resolver such as Yarn's.
  const addon = Object.values(require.cache).find(
    (entry) => entry?.filename?.endsWith(".node") && entry.exports.load === koffi.load,
  );
  return { koffi, path: addon?.filename ?? path };
}
