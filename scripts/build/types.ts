// The declarations. They lie once, marked as CommonJS, so that `import` and `require` see the same classes.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFile, rm } from "node:fs/promises";
import { createRequire } from "node:module";
import { posix, resolve } from "node:path";
import { entries, write } from "./project.ts";

const EMITTED = ".cache/types";

async function emit(): Promise<void> {
  await rm(EMITTED, { recursive: true, force: true });
  const compiler = resolve(createRequire(import.meta.url).resolve("typescript/package.json"), "../bin/tsc");
  const [status] = await once(
    spawn(process.execPath, [compiler, "-p", "tsconfig.build.json"], { stdio: "inherit" }),
    "exit",
  );
  if (status !== 0) process.exit(1);
}

/** Copies the declarations that the public ones lead to. The rest would double the size. */
async function copyReached(): Promise<void> {
  const reached = new Set(Object.values(entries).map((source) => source.replace(/^src\/|\.ts$/g, "")));
  for (const module of reached) {
    const emitted = await readFile(`${EMITTED}/${module}.d.ts`, "utf8");
    // A bare import is for its effects at run time.
    const text = emitted.replace(/^import "[^"]+";\r?\n/gm, "").replace(/(["']\.\.?\/[^"']+)\.ts(?=["'])/g, "$1.js");
    for (const [, path] of text.matchAll(/(?:from |import\(|module )["'](\.\.?\/[^"']+)\.js["']/g)) {
      reached.add(posix.join(module, "..", path));
    }
    await write(`dist/commonjs/types/${module}.d.ts`, text);
  }
}

export async function buildTypes(): Promise<void> {
  await emit();
  await copyReached();
  for (const [name, source] of Object.entries(entries)) {
    const path = source.replace(/^src(.*)\.ts$/, "types$1.js");
    await write(`dist/${name}.d.ts`, `export * from "./commonjs/${path}";\n`);
    await write(`dist/commonjs/${name}.d.ts`, `export * from "./${path}";\n`);
  }
}
