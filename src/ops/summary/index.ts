// The op by which a traced function writes a summary each time that it runs.

import { attr } from "../../core/attrs.ts";
import type { Handle } from "../../core/dtypes.ts";
import { handleOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { withRank } from "../../core/shape.ts";
import type { HostTensor } from "../../core/tensor.ts";
import { defineOp } from "../define.ts";

/** The resource behind the `writer` input. */
export class SummarySink implements Handle {
  readonly content = undefined;
  readonly write: (step: HostTensor, tensor: HostTensor) => void;

  constructor(write: SummarySink["write"]) {
    this.write = write;
  }
}

export const WriteSummary = defineOp("WriteSummary", {
  inputs: { writer: "resource", step: "int64", tensor: "T", tag: "string", summary_metadata: "string" },
  outputs: {},
  attrs: { T: attr.type() },
  effect: "write",
  shape: ({ step }) => void withRank(step.shape, 0, "step"),
  kernel({ writer, step, tensor }) {
    const sink = handleOf(writer);
    if (!(sink instanceof SummarySink)) throw invalidArgument("writer is not the handle of a summary writer.");
    sink.write(step, tensor);
  },
  gradient: null,
});
