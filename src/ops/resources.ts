import { invalidArgument } from "../core/errors.ts";

/** The named state of one session or loaded model, or of eager calls: variables, tables and random generators. */
export class Resources {
  readonly #named = new Map<string, object>();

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

export const eagerResources = new Resources();
