// TensorFlow runs the branches and loops that we export, and their gradients, with our results.

import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { beforeAll, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectClose } from "../support/expect.ts";
import { type Float, flowPrograms, input, matrix, type Program, repeat } from "../support/flow-programs.ts";
import { runPython } from "../support/python.ts";

const { programs, slopeOf } = flowPrograms(matrix);

function accumulated(x: Float): Float {
  const resource = tf.raw.VarHandleOp({ dtype: "float32", shape: input.shape, shared_name: "total" });
  tf.raw.AssignVariableOp({ resource, value: x });
  const addOnce = (h: Float): Float => {
    tf.raw.AssignAddVariableOp({ resource, value: h });
    return h;
  };
  repeat(3, addOnce, x);
  return tf.raw.ReadVariableOp({ resource, dtype: "float32" });
}

const cases: [string, Program][] = [
  ...Object.entries(programs).flatMap(([name, program]): [string, Program][] => [
    [name, program],
    [`the gradient of ${name}`, slopeOf(program)],
    [`the second gradient of ${name}`, slopeOf(slopeOf(program))],
  ]),
  ["a loop that is there only for its writes", accumulated],
];

let theirs: number[][];

beforeAll(async () => {
  const graph = new tf.Graph();
  const fetches = cases.map(([, program]) =>
    tf.withGraph(graph, () => program(tf.raw.PlaceholderWithDefault({ input, shape: [null, 3] }))),
  );
  const folder = mkdtempSync(join(tmpdir(), "control-flow-"));
  try {
    const path = join(folder, "graph.pb");
    writeFileSync(path, tf.exportGraphDef(graph));
    const script = new URL("control-flow.py", import.meta.url);
    theirs = JSON.parse(await runPython(script, [path, ...fetches.map(({ name }) => name)]));
  } finally {
    rmSync(folder, { recursive: true });
  }
}, 300_000);

for (const [i, [name, program]] of cases.entries()) {
  test(`TensorFlow runs ${name}`, () => expectClose(program(input), theirs[i], { rtol: 2e-4, atol: 1e-5 }));
}
