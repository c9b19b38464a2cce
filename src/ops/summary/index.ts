// The ops by which a graph writes summaries to an event file each time that it runs.

import { attr } from "../../core/attrs.ts";
import type { Handle } from "../../core/dtypes.ts";
import { fromHandle, handleOf, scalarOf, stringsOf } from "../../core/elements.ts";
import { invalidArgument, notFound } from "../../core/errors.ts";
import { withRank } from "../../core/shape.ts";
import { awaitOrQueue } from "../../core/suspension.ts";
import type { HostTensor } from "../../core/tensor.ts";
import { frameEvent } from "../../formats/events.ts";
import { defineOp } from "../define.ts";
import { checkHandle } from "../lists/variant.ts";
import { EventFile } from "./event-file.ts";
import { tensorValue } from "./messages.ts";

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
  kernel({ writer, step, tensor, tag, summary_metadata }) {
    const sink = handleOf(writer);
    if (sink instanceof SummarySink) return sink.write(step, tensor);
    const value = [tensorValue(tag, tensor, summary_metadata)];
    fileOf(writer).add(frameEvent({ case: "summary", value: { value } }, step.item() as bigint));
  },
  gradient: null,
});

/** The resource of a graph's own writer, which has a file between being created and closed. */
class FileWriter implements Handle {
  readonly content = undefined;
  file: EventFile | undefined;
}

const writerOf = (writer: HostTensor): FileWriter => checkHandle(handleOf(writer), FileWriter, "a summary writer");

function fileOf(writer: HostTensor): EventFile {
  const { file } = writerOf(writer);
  if (!file) throw notFound("the summary writer has not been created, or has been closed.");
  return file;
}

export const SummaryWriter = defineOp("SummaryWriter", {
  inputs: {},
  outputs: { writer: "resource" },
  attrs: { shared_name: attr.string(""), container: attr.string("") },
  effect: "own",
  resource: "named",
  shape: () => [],
  kernel(_, { container, shared_name }, { resources, node }) {
    const name = shared_name || node?.name;
    return fromHandle(
      "resource",
      name ? resources.findOrCreate(container, name, FileWriter, () => new FileWriter()) : new FileWriter(),
    );
  },
  gradient: null,
});

const onWriter = { inputs: { writer: "resource" }, outputs: {}, attrs: {}, effect: "write", shape() {} } as const;

export const CreateSummaryFileWriter = defineOp("CreateSummaryFileWriter", {
  ...onWriter,
  inputs: {
    writer: "resource",
    logdir: "string",
    max_queue: "int32",
    flush_millis: "int32",
    filename_suffix: "string",
  },
  kernel({ writer, logdir, flush_millis, filename_suffix }, _, { resources }) {
    const [folder, suffix] = [resources.permit(logdir.item() as string, "write"), filename_suffix.item() as string];
    if (/[/\\]/.test(suffix)) throw invalidArgument(`filename_suffix cannot hold a slash, but is "${suffix}".`);
    writerOf(writer).file ??= new EventFile(folder, suffix, scalarOf(flush_millis));
  },
});

const defineFlush = (name: string, closes: boolean) =>
  defineOp(name, {
    ...onWriter,
    *asyncKernel({ writer }) {
      const file = fileOf(writer);
      if (closes) writerOf(writer).file = undefined;
      yield* awaitOrQueue("Writing summaries", () => file.flush());
    },
  });

export const FlushSummaryWriter = defineFlush("FlushSummaryWriter", false);
export const CloseSummaryWriter = defineFlush("CloseSummaryWriter", true);

export const WriteGraphSummary = defineOp("WriteGraphSummary", {
  ...onWriter,
  inputs: { writer: "resource", step: "int64", tensor: "string" },
  shape: ({ tensor }) => void withRank(tensor.shape, 0, "tensor"),
  kernel: ({ writer, step, tensor }) =>
    fileOf(writer).add(frameEvent({ case: "graphDef", value: stringsOf(tensor)[0] }, step.item() as bigint)),
});
