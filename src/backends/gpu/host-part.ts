// Finds the part of a program that is better left on the CPU. A loop's counter, a shape or a learning rate would
// otherwise have to be waited for, and an index check that the CPU makes fails at once, where one on the GPU is deferred.

import { checked } from "../../compiler/builders.ts";
import { type Program, topologicalOrder } from "../../compiler/primitives.ts";
import type { Check } from "../../compiler/schedule/legalize.ts";
import { scalar, type Value } from "../../compiler/value.ts";
import { isInexact } from "../../core/dtypes.ts";

const MAX_SMALL_INTEGERS = 64;
const MAX_CHECKED_ELEMENTS = 2 ** 16;

export interface HostPart {
  /** For each of the program's outputs, whether the CPU computes it. */
  readonly isOutput: readonly boolean[];
  readonly checks: readonly Check["fail"][];
  /** Gives those outputs, and makes those checks. */
  readonly program: Program;
  /** Equal for equal parts of one program. */
  readonly key: string;
}

const isBookkeeping = ({ dtype, size }: Value): boolean => size <= (isInexact(dtype) ? 1 : MAX_SMALL_INTEGERS);
const isCheap = ({ primitive, size }: Value): boolean => size <= MAX_CHECKED_ELEMENTS && primitive.kind !== "contract";

/** `isOnDevice` has an entry for each input. */
export function findHostPart({ inputs, outputs }: Program, isOnDevice: readonly boolean[]): HostPart {
  const order = topologicalOrder(outputs);
  const remote = new Set(inputs.filter((_, i) => isOnDevice[i]));
  /** The values that pass the test and are computed only from values that pass it. */
  const closedUnder = (test: (value: Value) => boolean): Set<Value> => {
    const found = new Set<Value>();
    for (const value of order)
      if (!remote.has(value) && test(value) && value.sources.every((source) => found.has(source))) found.add(value);
    return found;
  };
  const [small, cheap] = [closedUnder(isBookkeeping), closedUnder(isCheap)];

  const made = order.flatMap(({ id, primitive, sources: [, bad, badIndices] }) =>
    primitive.kind === "checked" && cheap.has(bad) && cheap.has(badIndices)
      ? { id, fail: primitive.fail, bad, badIndices }
      : [],
  );
  const isOutput = outputs.map((output) => small.has(output));
  const guards = made.map(({ bad, badIndices, fail }) => checked(scalar(0, "int32"), bad, badIndices, fail));
  return {
    isOutput,
    checks: made.map(({ fail }) => fail),
    program: { inputs, outputs: [...outputs.filter((_, i) => isOutput[i]), ...guards] },
    key: `${isOutput.map(Number).join("")} ${made.map(({ id }) => id)}`,
  };
}
