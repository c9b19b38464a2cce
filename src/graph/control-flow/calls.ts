import { attr } from "../../core/attrs.ts";
import { defineOp } from "../../ops/define.ts";
import type { Effect } from "../../ops/definition.ts";
import { executorFor } from "../executor/executor.ts";
import { checkedGraph, checkResults, graphOf } from "./functions.ts";

function defineCall(name: string, effect?: Effect) {
  return defineOp(name, {
    inputs: { args: "list(Tin)" },
    outputs: { output: "list(Tout)" },
    attrs: {
      Tin: attr.types(),
      Tout: attr.types(),
      f: attr.func(),
      config: attr.string(""),
      config_proto: attr.string(""),
      executor_type: attr.string(""),
    },
    effect,
    isCall: true,
    carries: ["args"],
    shape: (_, { f, Tin, Tout }) => checkedGraph(f, Tin, Tout).outputs.map(({ partialShape }) => partialShape),
    content: (_, { f }) => graphOf(f).outputs.map((output) => output.info().content),
    *asyncKernel({ args }, { f }, { resources, shapes }) {
      return checkResults(yield* executorFor(graphOf(f)).run(args, resources), shapes);
    },
  });
}

export const PartitionedCall = defineCall("PartitionedCall");
export const StatefulPartitionedCall = defineCall("StatefulPartitionedCall", "write");
