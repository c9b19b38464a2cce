// Exports functions as FunctionDefs for a cluster's servers.

import { DeviceSpec } from "../../core/device-spec.ts";
import { LibraryWriter } from "../../exchange/export.ts";
import { functionsInAttr } from "../../formats/attr-value.ts";
import type { FunctionDef } from "../../formats/protos/function_pb.ts";
import type { FunctionGraph } from "../../graph/tracer.ts";

export interface Exported {
  readonly name: string;
  /** The function, and all that it calls. */
  readonly library: readonly FunctionDef[];
  /** The devices that their nodes request. */
  readonly devices: readonly DeviceSpec[];
}

export class ClusterLibrary {
  /** All functions share one writer, since their names must be unique on a server. */
  readonly #writer = new LibraryWriter();
  readonly #exported = new WeakMap<FunctionGraph, Exported>();

  export(fn: FunctionGraph): Exported {
    const known = this.#exported.get(fn);
    if (known) return known;
    const name = this.#writer.add(fn);
    const byName = new Map(this.#writer.finish().function.map((def) => [def.signature?.name, def]));
    const used = new Set([byName.get(name) as FunctionDef]);
    for (const { nodeDef } of used) {
      const callees = nodeDef.flatMap(({ op, attr }) => [
        op,
        ...Object.values(attr)
          .flatMap(functionsInAttr)
          .map((callee) => callee.name),
      ]);
      for (const callee of callees) if (byName.has(callee)) used.add(byName.get(callee) as FunctionDef);
    }
    const asked = new Set([...used].flatMap(({ nodeDef }) => nodeDef.map(({ device }) => device)));
    const exported = { name, library: [...used], devices: [...asked].map(DeviceSpec.fromString) };
    this.#exported.set(fn, exported);
    return exported;
  }
}
