import { expect, test } from "vitest";
import { runProgram } from "../support/process.ts";

test("the browser build knows the family of every op that it fetches on demand", () => {
  const script = `import { registeredOps } from "./dist/browser/core/dispatch.js";
    import { FAMILIES } from "./dist/browser/ops/on-demand.browser.js";
    const known = new Set(registeredOps());
    const misplaced = [];
    for (const family of [...FAMILIES, [/every other op/, () => import("./dist/browser/ops/index.js")]]) {
      await family[1]();
      for (const op of registeredOps().filter((op) => !known.has(op))) {
        known.add(op);
        if (FAMILIES.find(([pattern]) => pattern.test(op.name)) !== family) misplaced.push(op.name);
      }
    }
    console.log(JSON.stringify([misplaced, known.size > 400]));`;
  const { stdout, stderr } = runProgram(process.execPath, ["--input-type=module", "--eval", script]);
  expect([stderr, stdout]).toEqual(["", "[[],true]\n"]);
});
