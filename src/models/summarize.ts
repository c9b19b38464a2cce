import { checkOptions } from "../core/options.ts";
import { atLocation } from "../formats/model-location.ts";
import type { PathLike } from "../io/files.ts";
import type { PickedFiles } from "../io/picked.ts";
import type { ModelSummary } from "./inspect.ts";
import { openModel } from "./load.ts";
import type { LoadOptions } from "./source.ts";

/** The signatures, weights and ops of any model that `loadModel` opens. It runs nothing. */
export async function inspectModel(
  path: PathLike | PickedFiles,
  options: Pick<LoadOptions, "tags" | "signal"> = {},
): Promise<ModelSummary> {
  checkOptions("inspectModel", options, ["tags", "signal"]);
  return atLocation(path, {}, async (found) =>
    (await import("./inspect.ts")).inspectModel(await openModel(found, options)),
  );
}
