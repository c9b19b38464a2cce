// What the parts of the build have in common.

import { mkdir, readFile, writeFile } from "node:fs/promises";
import { isBuiltin } from "node:module";
import { dirname } from "node:path";
import type { InputOptions, OutputOptions } from "rolldown";

export const manifest = JSON.parse(await readFile("package.json", "utf8"));

/** The source of each entry that Node and browsers share. Any other subpath is the namespace of the same name. */
export const sharedEntries: Record<string, string> = { index: "src/index.ts", tfjs: "src/tfjs/index.ts" };
const index = await readFile(sharedEntries.index, "utf8");
for (const [, name, path] of index.matchAll(/^export \* as (\w+) from "\.(.+)";/gm)) {
  if (`./${name}` in manifest.exports) sharedEntries[name] = `src${path}`;
}

/** Those, and the entries that are only for Node. */
export const entries: Record<string, string> = {
  ...sharedEntries,
  serving: "src/serving/index.ts",
  "tfjs-node": "src/tfjs/node/index.node.ts",
};

export const packageOf = (specifier: string): string | undefined =>
  /^(@[^/]+\/)?[a-z][^/:]*(?=\/|$)/.exec(specifier)?.[0];

const installed = { ...manifest.dependencies, ...manifest.optionalDependencies, ...manifest.peerDependencies };

/** Whether users' machines provide a module. Any other library that the source imports is compiled into the package. */
export const isProvided = (specifier: string): boolean =>
  isBuiltin(specifier) || (packageOf(specifier) ?? "") in installed;

export const commonInput = {
  external: isProvided,
  moduleTypes: { ".wasm": "binary" },
  tsconfig: "tsconfig.build.json",
  onLog(level, log, report) {
    report(log.code === "UNRESOLVED_IMPORT" ? "error" : level, log);
  },
  checks: { pluginTimings: false, ineffectiveDynamicImport: false },
} satisfies InputOptions;

export const commonOutput = {
  // Editors read the documentation from the declarations.
  comments: { jsdoc: false },
  minifyInternalExports: false,
} satisfies OutputOptions;

export const toSlashes = (path: string): string => path.replaceAll("\\", "/");

export async function write(path: string, text: string): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  await writeFile(path, text);
}
