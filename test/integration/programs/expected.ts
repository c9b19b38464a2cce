import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { root } from "../../support/process.ts";

export const modelsFolder = join(root, "test/fixtures/models");
export const programsFolder = join(root, "test/integration/programs");

const recorded = JSON.parse(readFileSync(join(modelsFolder, "expected.json"), "utf8"));

/** The input of the fixtures' models, and TensorFlow's answers to it. */
export const x: number[][] = recorded.x;
export const answerOf = (model: "module" | "tf1") =>
  recorded[model].y.map((row: number[]) => row.map((value) => expect.closeTo(value, 5)));

/** What `doJob` must give. */
export const expectedJob = (backend: unknown) => ({
  backend,
  y: answerOf("module"),
  error: expect.closeTo(0, 2),
  libraries: {
    png: [128, 128, 128],
    jpeg: [128, 128, 128],
    gif: [255, 0, 0],
    regex: "a#b#",
    gzip: "packed",
    zip: [1, 2],
  },
});
