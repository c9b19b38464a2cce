import { unimplemented } from "../core/errors.ts";
import type * as node from "./local.node.ts";

function refuse(path: string): never {
  throw unimplemented(`A page has no local files, so it cannot use ${path}. Use a path that starts with ram://.`);
}

export const systemTemporaryFolder: typeof node.systemTemporaryFolder = () => "ram://tmp";
export const makePrivateFolder: typeof node.makePrivateFolder = async (folder) => refuse(folder);
export const isOnDisk: typeof node.isOnDisk = () => false;
export const appendLocalFile: typeof node.appendLocalFile = refuse;
export const readLocalFile: typeof node.readLocalFile = refuse;
