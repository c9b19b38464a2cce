import { expect, test } from "vitest";
import { runProgram, scriptArguments } from "../support/process.ts";

test.each([
  ["", true],
  ["status.expectPartial();", false],
  ["holder.late = new tf.Variable(0);", false],
])("a value that still waits when the process ends is reported, after %j: %s", (ending, isReported) => {
  const script = `const prefix = await new tf.train.Checkpoint({ holder: { late: new tf.Variable(1) } }).write("ram://c");
    const holder = {};
    const status = await new tf.train.Checkpoint({ holder }).restore(prefix);
    await new Promise((resolve) => setTimeout(resolve, 5));
    ${ending}`;
  const { status, stderr } = runProgram(process.execPath, scriptArguments(script));
  expect([status, /No variable has taken holder\/late/.test(stderr)]).toEqual([0, isReported]);
});
