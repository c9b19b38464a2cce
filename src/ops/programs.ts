// Vector code for a kernel whose results have shapes that depend on data. It runs as small programs of primitives, and
// the kernel reads the sizes between them.

import { computationOf } from "../backends/computation.ts";
import { Placeable } from "../backends/placer.ts";
import { input, type Value } from "../compiler/value.ts";
import { LruCache } from "../core/lru.ts";
import { onCpu } from "../core/placement.ts";
import type { HostTensor } from "../core/tensor.ts";

const compiled = new LruCache<string, Placeable>(64);

/** Runs `build` on the CPU. With the tensors' dtypes and shapes, `name` must tell all that the program depends on. */
export function runProgram(
  name: string,
  tensors: readonly HostTensor[],
  build: (...inputs: Value[]) => Value,
): HostTensor {
  const compile = (): Placeable => {
    const inputs = tensors.map(({ dtype, dims }) => input(dtype, dims));
    return new Placeable(computationOf({ inputs, outputs: [build(...inputs)] }, () => name));
  };
  const key = [name, ...tensors.map(({ dtype, dims }) => `${dtype} ${dims}`)].join("|");
  const program = compiled.get(key) ?? compiled.set(key, compile());
  return onCpu(() => program.place().run(tensors))[0];
}
