import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fromBinary, toBinary } from "@bufbuild/protobuf";
import { type MetaGraphDef, SavedModelSchema } from "../../src/formats/protos/saved_model_pb.ts";
import { root, temporaryFolder } from "../support/process.ts";

export const fixture = (name: string): string => join(root, "test/fixtures/models", name);

/** TensorFlow's answers. */
export const expected: {
  x: number[][];
  kernel: number[][];
  module: { y: number[][]; gradients: (number[] | number[][])[] };
  tf1: { y: number[][] };
} = JSON.parse(readFileSync(fixture("expected.json"), "utf8"));

/** A copy that a test may damage. It lies in a temporary folder of its own. */
export function copyOf(name: string): string {
  const path = join(temporaryFolder(), name);
  cpSync(fixture(name), path, { recursive: true });
  return path;
}

export function editBytes(path: string, edit: (bytes: Buffer) => Uint8Array): void {
  writeFileSync(path, edit(readFileSync(path)));
}

export function editMetaGraphs(folder: string, edit: (meta: MetaGraphDef) => void): void {
  editBytes(join(folder, "saved_model.pb"), (bytes) => {
    const model = fromBinary(SavedModelSchema, bytes);
    for (const meta of model.metaGraphs) edit(meta);
    return toBinary(SavedModelSchema, model);
  });
}
