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

/** Each call runs the function on its own inputs. Joining concurrent calls would give the same results. */
export const BatchFunction = defineOp("BatchFunction", {
  inputs: { in_tensors: "list(Tin)", captured_tensors: "list(Tcaptured)" },
  outputs: { out_tensors: "list(Tout)" },
  attrs: {
    f: attr.func(),
    num_batch_threads: attr.int(),
    max_batch_size: attr.int(),
    batch_timeout_micros: attr.int(),
    max_enqueued_batches: attr.int(10),
    allowed_batch_sizes: attr.ints([]),
    container: attr.string(""),
    shared_name: attr.string(""),
    batching_queue: attr.string(""),
    low_priority_max_batch_size: attr.int(0),
    low_priority_batch_timeout_micros: attr.int(0),
    low_priority_allowed_batch_sizes: attr.ints([]),
    low_priority_max_enqueued_batches: attr.int(0),
    mixed_priority_policy: attr.oneOf(
      [
        "low_priority_padding_with_max_batch_size",
        "low_priority_padding_with_next_allowed_batch_size",
        "priority_isolation",
        "priority_merge",
      ],
      "low_priority_padding_with_max_batch_size",
    ),
    batch_padding_policy: attr.oneOf(["PAD_UP", "BATCH_DOWN", "MINIMIZE_TPU_COST_PER_REQUEST"], "PAD_UP"),
    Tin: attr.types(undefined, undefined, { minimum: 1 }),
    Tcaptured: attr.types(),
    Tout: attr.types(undefined, undefined, { minimum: 1 }),
    enable_large_batch_splitting: attr.bool(false),
  },
  effect: "write",
  shape: (_, { f, Tin, Tcaptured, Tout }) =>
    checkedGraph(f, [...Tin, ...Tcaptured], Tout).outputs.map(({ partialShape }) => partialShape),
  expand: ({ in_tensors, captured_tensors }, { f, Tout }) =>
    StatefulPartitionedCall({ args: [...in_tensors, ...captured_tensors] }, { f, Tout }),
});
