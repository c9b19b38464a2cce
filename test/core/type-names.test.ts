import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { root } from "../support/process.ts";

/** Browser twins repeat their Node modules, generated code has the names of its protos, and Keras names these classes. */
const EXEMPT = /\.browser\.ts$|_pb\.ts$|^keras.metrics.errors\.ts$|^keras.builtin.initializers\.ts$/;

test("no two modules export a type of the same name", () => {
  const paths = readdirSync(join(root, "src"), { recursive: true, encoding: "utf8" });
  const modulesByName = new Map<string, Set<string>>();
  for (const path of paths.filter((each) => each.endsWith(".ts") && !EXEMPT.test(each))) {
    const source = readFileSync(join(root, "src", path), "utf8");
    for (const [, name] of source.matchAll(/^export (?:abstract )?(?:class|interface|type) (\w+)/gm))
      modulesByName.set(name, (modulesByName.get(name) ?? new Set<string>()).add(path));
  }
  expect(modulesByName.has("Tensor")).toBe(true);
  expect([...modulesByName].filter(([, modules]) => modules.size > 1)).toEqual([]);
});
