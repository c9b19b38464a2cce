import { invalidArgument, StatusError } from "../core/errors.ts";
import { readLocalFile } from "../io/local.node.ts";

export type FileReader = (path: string) => Uint8Array;

/** The named state of one session or loaded model, or of eager calls: variables, tables and random generators. */
export class Resources {
  readonly #named = new Map<string, object>();
  readonly #reader: FileReader | undefined;

  /** A graph may be untrusted, so its ops can read only the files that `reader` serves: by default, none. */
  constructor(reader?: FileReader) {
    this.#reader = reader;
  }

  /** The only way in which an op reaches a file. */
  readFile(path: string): Uint8Array {
    if (!this.#reader) {
      throw new StatusError(
        "PERMISSION_DENIED",
        `this graph may not read files, but asked for ${JSON.stringify(path)}.`,
      );
    }
    return this.#reader(path);
  }

  findOrCreate<T extends object>(
    container: string,
    name: string,
    kind: abstract new (...args: never[]) => T,
    create: () => T,
  ): T {
    const key = JSON.stringify([container, name]);
    const resource = this.#named.get(key) ?? create();
    if (!(resource instanceof kind)) throw invalidArgument(`the name ${name} belongs to a resource of another kind.`);
    this.#named.set(key, resource);
    return resource;
  }
}

export const eagerResources = new Resources(readLocalFile);
