import { Tensor } from "../../core/tensor.ts";
import { type PathLike, toPath } from "../../io/files.ts";
import { Dataset } from "../dataset.ts";
import { elementsOf, listStage, type Stage } from "../stage.ts";

/** One file or several: as paths, as a string tensor, or as a dataset of either, such as `Dataset.listFiles` gives. */
export type FileNames = PathLike | readonly PathLike[] | Tensor<"string"> | Dataset<Tensor<"string"> | PathLike>;

export function pathsStage(files: FileNames): Stage<string> {
  if (!(files instanceof Dataset || files instanceof Tensor)) return listStage([files].flat().map(toPath));
  const input = files instanceof Dataset ? files.stage : Dataset.fromTensors(files).stage;
  return {
    cacheKey: ["paths", input],
    async *open(context) {
      for await (const names of elementsOf(input, context))
        yield (names instanceof Tensor ? await names.ensureDType("string").data() : [names]).map(toPath);
    },
  };
}
