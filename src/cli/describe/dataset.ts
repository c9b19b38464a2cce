// The length and the element spec of a saved dataset.

import { tensorSpecOf } from "../../api/structures.ts";
import { withoutSecrets } from "../../core/secrets.ts";
import { mapStructure } from "../../data/saved/components.ts";
import { findSaved } from "../../data/saved/load.ts";
import { NAMES } from "../../data/saved/shards.ts";
import { isFile } from "../../io/files.ts";
import { joinPath } from "../../io/paths.ts";
import { counted, type Description } from "../print.ts";

export const holdsDataset = (folder: string): Promise<boolean> => isFile(joinPath(folder, NAMES.metadata));

export async function describeDataset(folder: string): Promise<Description> {
  const { structure, count } = await findSaved(folder, {});
  const elementSpec = mapStructure(structure, (part) =>
    part?.kind.case === "typeSpecValue" ? part.kind.value.typeSpecClassName : String(tensorSpecOf(part)),
  );
  return {
    json: () => ({ kind: "dataset", count, elementSpec }),
    lines: () => [
      `Saved dataset ${withoutSecrets(folder)}${count === undefined ? "" : `: ${counted(count, "element")}`}`,
      ...JSON.stringify(elementSpec, null, 2).split("\n"),
    ],
  };
}
