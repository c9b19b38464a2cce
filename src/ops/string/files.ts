import { fromStrings } from "../../core/elements.ts";
import { withRank } from "../../core/shape.ts";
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
