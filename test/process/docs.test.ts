// Runs each TypeScript example of the docs as a program. A comment `// => TEXT` gives a line that it must print.

import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { transformSync } from "esbuild";
import { expect, test } from "vitest";
import { root, runProgram, temporaryFolder } from "../support/process.ts";

const pages = [
  "README.md",
  ...readdirSync(join(root, "docs"))
    .filter((name) => name.endsWith(".md"))
    .map((name) => `docs/${name}`),
];

for (const page of pages) {
  const examples = [...readFileSync(join(root, page), "utf8").matchAll(/^```ts\n(.*?)^```$/gms)].map(
    (match) => match[1],
  );
  for (const [i, example] of examples.entries()) {
    test(`example ${i + 1} of ${page} runs`, () => {
      const cwd = temporaryFolder();
      mkdirSync(join(cwd, "node_modules"));
      symlinkSync(root, join(cwd, "node_modules/tensorloom"));
      symlinkSync(join(root, "node_modules/@vscode"), join(cwd, "node_modules/@vscode"));
      writeFileSync(join(cwd, "example.mjs"), transformSync(example, { loader: "ts", target: "node20" }).code);
      const { status, stdout, stderr } = runProgram(process.execPath, ["example.mjs"], { cwd });
      expect(status, stderr).toBe(0);
      for (const [, line] of example.matchAll(/\/\/ => (.*)/g)) expect(stdout).toContain(line.trim());
    });
  }
}
