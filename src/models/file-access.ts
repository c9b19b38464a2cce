import { StatusError } from "../core/errors.ts";
import { readLocalFile } from "../io/local.node.ts";
import type { FileReader } from "../ops/resources.ts";
import type { LoadOptions } from "./source.ts";

/** Serves the files outside a model that the caller lets its ops read. */
export function allowedFiles({ allowRead }: Pick<LoadOptions, "allowRead">): FileReader {
  return (path) => {
    if (allowRead?.(path)) return readLocalFile(path);
    throw new StatusError(
      "PERMISSION_DENIED",
      `the model asked for ${JSON.stringify(path)}, which is not one of its assets. Load it with allowRead to permit that.`,
    );
  };
}
