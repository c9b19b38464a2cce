// Makes a segment callable.

import type { Placeable } from "../../backends/accelerator.ts";
import { type Compiled, withWeights } from "../../backends/executable.ts";
import type { Segment } from "./segment.ts";

type CompiledSegment = Placeable & { readonly forCpu: Compiled };

const cache = new WeakMap<Segment, CompiledSegment>();

export function compiled(segment: Segment): CompiledSegment {
  if (!cache.has(segment))
    cache.set(segment, {
      get program() {
        return segment.program();
      },
      forCpu: withWeights(segment.invariantInputs, ({ machine }) => segment.schedule(machine.target)),
      isPinned: segment.isPinned,
      name: () => [...new Set(segment.members.map(({ type }) => type))].join(", "),
    });
  return cache.get(segment) as CompiledSegment;
}
