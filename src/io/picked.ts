// Mounts the files from a file input, a drop or a picker, so that they have paths.

import { describeValue } from "../core/create.ts";
import { invalidArgument } from "../core/errors.ts";
import { joinInside } from "./paths.ts";
import { addFileSystem } from "./schemes.ts";
import { StoreFileSystem } from "./stores/filesystem.ts";
import { keyOf } from "./stores/keys.ts";
import { pickedFiles, pickedStore } from "./stores/picked.ts";

/** A `File`, or a handle from `showOpenFilePicker` or `showDirectoryPicker`. Node's types lack the DOM's names. */
export type PickedFile = { readonly name: string } & ({ readonly size: number } | { readonly kind: string });

/** What a page's user has chosen: the `files` of an input, the `dataTransfer` of a drop, or files and handles. */
export type PickedFiles = PickedFile | ArrayLike<PickedFile> | { readonly files: ArrayLike<PickedFile> };

/** The picked files, by relative path. */
export type FileTree = Map<string, File>;

const MAX_FILES = 100_000;

function add(tree: FileTree, path: string, file: File): void {
  if (tree.has(path)) throw invalidArgument(`Two of the picked files are named ${JSON.stringify(path)}.`);
  if (tree.set(path, file).size > MAX_FILES) throw invalidArgument(`At most ${MAX_FILES} files can be picked at once.`);
}

async function addDropped(tree: FileTree, entry: FileSystemEntry): Promise<void> {
  if (entry.isFile) {
    const file = await new Promise<File>((resolve, reject) => (entry as FileSystemFileEntry).file(resolve, reject));
    return add(tree, entry.fullPath.slice(1), file);
  }
  const reader = (entry as FileSystemDirectoryEntry).createReader();
  const readSome = () => new Promise<FileSystemEntry[]>((resolve, reject) => reader.readEntries(resolve, reject));
  for (let some = await readSome(); some.length > 0; some = await readSome()) {
    for (const child of some) await addDropped(tree, child);
  }
}

async function addPicked(tree: FileTree, item: unknown, prefix = ""): Promise<void> {
  if (item instanceof File) return add(tree, item.webkitRelativePath || item.name, item);
  const handle = item as FileSystemFileHandle | FileSystemDirectoryHandle | undefined;
  if (handle?.kind === "file") return add(tree, prefix + handle.name, await handle.getFile());
  if (handle?.kind !== "directory")
    throw invalidArgument(`Expected a path, or files that a user picked, but got ${describeValue(item)}.`);
  // The root of the private filesystem has no name.
  const folder = handle.name && `${prefix}${handle.name}/`;
  for await (const child of handle.values()) await addPicked(tree, child, folder);
}

/**
 * Collects the picked files. Those of a drop are available only during its event, so it awaits nothing before reading
 * them.
 */
export async function collectFiles(picked: PickedFiles): Promise<FileTree> {
  const { items, files = picked } = Object(picked) as Partial<DataTransfer>;
  const dropped = Array.from(items ?? []).flatMap((item) => item.webkitGetAsEntry() ?? []);
  const plain = Array.from(typeof files === "object" && files && "length" in files ? files : [files]);
  const tree: FileTree = new Map();
  // Only a drop's entries list the contents of folders. A `DataTransfer` that a script created has only files.
  for (const entry of dropped) await addDropped(tree, entry);
  if (dropped.length === 0) for (const item of plain) await addPicked(tree, item);
  if (tree.size === 0) throw invalidArgument("No files were picked. Pass those of a drop before awaiting anything.");
  return tree;
}

let mounts = 0;

/** Mounts the files in a new folder, and returns its path. */
export function mountTree(tree: FileTree): string {
  if (mounts === 0) addFileSystem("picked", new StoreFileSystem("picked", pickedStore, { cache: false }));
  const folder = `picked://${++mounts}`;
  for (const [name, file] of tree) pickedFiles.set(keyOf(joinInside(folder, name)), file);
  return folder;
}
