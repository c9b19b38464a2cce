// Joins the checkpoints that a sharded save wrote. Few graphs do, so this loads on first use.

import { invalidArgument, notFound } from "../../core/errors.ts";
import { indexPath } from "../../formats/bundle/names.ts";
import { type BundleItem, removeBundle } from "../../formats/bundle/writer.ts";
import { isFile, listFolder, removeFolder } from "../../io/files.ts";
import { parentOf } from "../../io/paths.ts";
import type { Resources } from "../resources.ts";

export async function merge(
  resources: Resources,
  prefixes: readonly string[],
  destination: string,
  { delete_old_dirs, allow_missing_files }: Readonly<Record<"delete_old_dirs" | "allow_missing_files", boolean>>,
): Promise<void> {
  const [items, merged, wholeKeys] = [[] as BundleItem[], [] as string[], new Set<string>()];
  for (const prefix of prefixes) {
    // The parts are removed afterwards, so they must be writable too.
    resources.permit(resources.permit(prefix, "read"), "write");
    if (allow_missing_files && !(await isFile(indexPath(prefix)))) continue;
    const bundle = await resources.openCheckpoint(prefix);
    for (const key of bundle.keys()) {
      if (wholeKeys.has(key)) throw invalidArgument(`${key} is in more than one of the checkpoints.`);
      const slices = bundle.slicesOf(key);
      if (slices.length === 0) wholeKeys.add(key);
      for (const slice of slices.length > 0 ? slices : [undefined])
        items.push({ key, slice, tensor: await bundle.read(key, slice) });
    }
    merged.push(prefix);
  }
  if (merged.length === 0) throw notFound("none of the checkpoints exists.");
  await resources.writeCheckpoint(destination, items);
  for (const prefix of merged.filter((each) => each !== destination)) {
    await removeBundle(prefix);
    const folder = parentOf(prefix);
    if (delete_old_dirs && folder !== parentOf(destination) && (await listFolder(folder)).length === 0)
      await removeFolder(folder);
  }
}
