import { fromStrings, stringsOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { UNKNOWN, withRank } from "../../core/shape.ts";
import { awaitOrQueue } from "../../core/suspension.ts";
import { decodeText, encodeText } from "../../core/text.ts";
import { writeFile } from "../../io/files.ts";
import { glob } from "../../io/glob.ts";
import { defineOp } from "../define.ts";

export const ReadFile = defineOp("ReadFile", {
  inputs: { filename: "string" },
  outputs: { contents: "string" },
  attrs: {},
  // TensorFlow calls it stateless, but a file can change between runs, so its contents must not be folded.
  effect: "read",
  shape: ({ filename }) => withRank(filename.shape, 0, "filename"),
  kernel: ({ filename }, _, { resources }) => fromStrings([], [resources.readFile(filename.item() as string)]),
  gradient: null,
});

export const WriteFile = defineOp("WriteFile", {
  inputs: { filename: "string", contents: "string" },
  outputs: {},
  attrs: {},
  effect: "write",
  shape({ filename, contents }) {
    withRank(filename.shape, 0, "filename");
    withRank(contents.shape, 0, "contents");
  },
  *asyncKernel({ filename, contents }, _, { resources }) {
    const path = resources.permit(filename.item() as string, "write");
    yield* awaitOrQueue("Writing a file", () => writeFile(path, stringsOf(contents)[0]));
  },
});

export const MatchingFiles = defineOp("MatchingFiles", {
  inputs: { pattern: "string" },
  outputs: { filenames: "string" },
  attrs: {},
  effect: "read",
  shape({ pattern: { shape } }) {
    if (shape && shape.length > 1)
      throw invalidArgument(`pattern must be a scalar or a vector, but has rank ${shape.length}.`);
    return [UNKNOWN];
  },
  *asyncKernel({ pattern }, _, { resources }) {
    const patterns = stringsOf(pattern).map((text) => resources.permit(decodeText(text), "read"));
    const found = yield* awaitOrQueue("Listing files", () => Promise.all(patterns.map(glob)));
    const paths = found
      .flat()
      .sort()
      .map((path) => encodeText(resources.permit(path, "read")));
    return fromStrings([paths.length], paths);
  },
  gradient: null,
});
