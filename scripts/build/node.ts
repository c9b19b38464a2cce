// The builds for Node: ES modules in dist/, and CommonJS in dist/commonjs/.

import { isBuiltin } from "node:module";
import { resolve } from "node:path";
import { build, type ChunkingContext, type OutputOptions, type Plugin } from "rolldown";
import { esmExternalRequirePlugin } from "rolldown/plugins";
import { shareLibraries } from "./libraries.ts";
import { commonInput, commonOutput, entries, isProvided, packageOf, write } from "./project.ts";

/** Joins all that the package imports at once, since Node takes most of a second to load hundreds of small modules. */
function joinStartUp(): OutputOptions["codeSplitting"] {
  const reached = new Set([resolve(entries.index)]);
  const name = (id: string, context: ChunkingContext): string | null => {
    if (reached.size === 1) {
      for (const module of reached)
        for (const next of context.getModuleInfo(module)?.importedIds ?? []) reached.add(next);
    }
    return reached.has(id) ? "tensorloom" : null;
  };
  return { groups: [{ name }] };
}

/** Its dozens of modules would add a third to the start-up time. It is installed all the same, for its types. */
const JOINED_DEPENDENCY = "@bufbuild/protobuf";

/** One other character makes V8 hold the whole source in two bytes for each, and parse it more slowly. */
const asciiOnly: Plugin = {
  name: "ascii-only",
  generateBundle(_, bundle) {
    const spell = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
    for (const file of Object.values(bundle))
      if (file.type === "chunk") file.code = file.code.replace(/[\u0080-\uffff]/g, spell);
  },
};

const buildFormat = (format: "esm" | "cjs", dir: string, input: Record<string, string>) =>
  build({
    ...commonInput,
    input,
    // The neutral platform adds no `createRequire(import.meta.url)`, which fails in a bundle made into CommonJS.
    platform: format === "esm" ? "neutral" : "node",
    resolve: { mainFields: ["module", "main"] },
    external: (specifier) =>
      isProvided(specifier) && !isBuiltin(specifier) && packageOf(specifier) !== JOINED_DEPENDENCY,
    plugins: [asciiOnly, shareLibraries(dir), esmExternalRequirePlugin({ external: [/^node:/, "events", "readline"] })],
    output: {
      ...commonOutput,
      keepNames: true,
      comments: false,
      dir,
      format,
      // Some libraries leave the prefix out, and Deno needs it.
      paths: (id) => (isBuiltin(id) ? id.replace(/^(node:)?/, "node:") : id),
      chunkFileNames: "chunks/[name].js",
      codeSplitting: joinStartUp(),
    },
  });

export async function buildNode(): Promise<void> {
  await Promise.all([
    buildFormat("esm", "dist", { ...entries, "cli/main": "src/cli/main.ts" }),
    buildFormat("cjs", "dist/commonjs", entries),
    write("dist/commonjs/package.json", '{ "type": "commonjs" }\n'),
    // Where `require` cannot load an ES module, `import` gets the CommonJS build too, so that there is one copy.
    ...Object.keys(entries).map((name) => write(`dist/commonjs/${name}.mjs`, `export * from "./${name}.js";\n`)),
  ]);
}
