import { StatusError } from "../core/errors.ts";
import { readFileNow } from "../io/files.ts";
import { ANY_CHECKPOINT, Resources } from "../ops/resources.ts";
import type { LoadOptions } from "./source.ts";

/** The state of one model. Its ops reach the assets that `findAsset` has, and the files that the caller allows. */
export function resourcesFor(
  { allowFiles }: Pick<LoadOptions, "allowFiles">,
  findAsset: (path: string) => Uint8Array | undefined = () => undefined,
): Resources {
  const allowed = (path: string, access: "read" | "write"): string => {
    if ((typeof allowFiles === "function" ? allowFiles(path, access) : allowFiles) === true) return path;
    throw new StatusError(
      "PERMISSION_DENIED",
      `the model may not ${access} ${JSON.stringify(path)}. Load it with allowFiles to permit that.`,
    );
  };
  return new Resources((path) => findAsset(path) ?? readFileNow(allowed(path, "read")), {
    open: (prefix, signal) => ANY_CHECKPOINT.open(allowed(prefix, "read"), signal),
    write: (prefix, items) => ANY_CHECKPOINT.write(allowed(prefix, "write"), items),
    permit: allowed,
  });
}
