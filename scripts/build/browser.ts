// The build for browsers, in dist/browser/. It keeps a file for each module, so that bundlers can leave files out.
// `sideEffects` in package.json lists those that register ops or add methods as they load.

import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { isBuiltin } from "node:module";
import { basename, relative, resolve } from "node:path";
import { build, type Plugin } from "rolldown";
import { parseSync } from "rolldown/utils";
import { shareLibraries } from "./libraries.ts";
import { commonInput, commonOutput, isProvided, sharedEntries, toSlashes } from "./project.ts";

const FOLDER = "dist/browser";

/** A module with the exports of one that needs Node, each of which refuses to be used. */
async function standInFor(path: string): Promise<string> {
  const { staticExports } = parseSync(path, await readFile(path, "utf8")).module;
  const names = staticExports.flatMap(({ entries }) => entries.filter(({ isType }) => !isType));
  return [
    `import { refusal } from ${JSON.stringify(resolve("src/core/refusal.browser.ts"))};`,
    ...names.map(({ exportName: { name } }) => `export const ${name} = /* @__PURE__ */ refusal("${name}");`),
  ].join("\n");
}

/** Puts a `*.browser.ts` in the place of each `*.node.ts`: its twin, or else a stand-in. */
const swapNodeFiles: Plugin = {
  name: "swap-node-files",
  resolveId: {
    filter: { id: /\.node\.ts$|^node:/ },
    handler(specifier, importer = "") {
      if (isBuiltin(specifier)) this.error(`${importer} imports ${specifier}, so its name must end in .node.ts.`);
      return resolve(importer, "..", specifier.replace(/\.node\.ts$/, ".browser.ts"));
    },
  },
  load: {
    filter: { id: /\.browser\.ts$/ },
    handler: (path) => (existsSync(path) ? null : standInFor(path.replace(/\.browser\.ts$/, ".node.ts"))),
  },
};

/**
 * `keras/index.ts` connects the classes to one another as it loads. A bundler would resolve `tf.keras.Sequential` past that
 * file and drop it. As a constant, the namespace is kept whole if it is used at all.
 */
const keepKerasWhole: Plugin = {
  name: "keep-keras-whole",
  transform(code, id) {
    if (id !== resolve(sharedEntries.index)) return null;
    const line = 'export * as keras from "./keras/index.ts";';
    if (!code.includes(line)) this.error(`${id} no longer has the line ${line}`);
    return code.replace(line, 'import * as wholeKeras from "./keras/index.ts"; export const keras = wholeKeras;');
  },
};

function fileNameOf(id: string): string {
  const path = toSlashes(relative("src", id));
  // npm leaves any folder named node_modules out of a package.
  if (path.includes("node_modules/")) return `libraries/${path.replace(/.*node_modules\/|\.js$/g, "")}.js`;
  return id.startsWith("\0") ? `libraries/${basename(id, ".js")}.js` : path.replace(/\.ts$/, ".js");
}

export async function buildBrowser(): Promise<void> {
  await build({
    ...commonInput,
    input: Object.values(sharedEntries),
    platform: "browser",
    external: (specifier) => isProvided(specifier) && !isBuiltin(specifier),
    // Leaving code out is for the page's bundler, which must see each import where the source has it.
    treeshake: false,
    plugins: [swapNodeFiles, keepKerasWhole, shareLibraries(FOLDER)],
    output: {
      ...commonOutput,
      dir: FOLDER,
      preserveModules: true,
      entryFileNames: ({ facadeModuleId }) => fileNameOf(facadeModuleId ?? "\0runtime"),
    },
  });
}
