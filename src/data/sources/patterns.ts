import { fromValues } from "../../core/create.ts";
import { notFound } from "../../core/errors.ts";
import type { Tensor } from "../../core/tensor.ts";
import { TensorSpec } from "../../graph/tensor-spec.ts";
import { glob } from "../../io/glob.ts";
import { runsOf, type Stage } from "../stage.ts";

/** The patterns are matched once, at the first iteration, so that every epoch has the same files. */
export function matchingFiles(patterns: readonly string[]): Stage<Tensor<"string">> {
  let names: Tensor<"string">[] | undefined;
  const match = async (): Promise<Tensor<"string">[]> => {
    const paths = (await Promise.all(patterns.map(glob))).flat();
    if (paths.length === 0) throw notFound(`listFiles: no file matches ${patterns.join(" or ") || "an empty list"}.`);
    return paths.map((path) => fromValues(path, "string"));
  };
  const listing = async (): Promise<Tensor<"string">[]> => {
    names ??= await match();
    return names;
  };
  return {
    cacheKey: ["files", patterns],
    listing: async () => (await listing()).map((name) => name.item()),
    spec: async () => new TensorSpec([], "string"),
    async *open(context) {
      yield* runsOf(await listing(), context);
    },
  };
}
