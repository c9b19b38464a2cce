// Ops that check or print values. Each runs in order with the function's other effects, even if its result is unused.

import { attr } from "../../core/attrs.ts";
import { floatTypes, isHandle } from "../../core/dtypes.ts";
import { numbersOf, scalarOf } from "../../core/elements.ts";
import { invalidArgument, unimplemented } from "../../core/errors.ts";
import { formatValues } from "../../core/format.ts";
import { indicesUpTo, withRank } from "../../core/shape.ts";
import type { HostTensor } from "../../core/tensor.ts";
import { writeToStandardStream } from "../../io/standard-streams.node.ts";
import { defineOp } from "../define.ts";

function defineNumericsCheck(name: string, describe: (value: number) => string) {
  const check = defineOp(name, {
    inputs: { tensor: "T" },
    outputs: { output: "T" },
    attrs: { T: attr.type(floatTypes), message: attr.string() },
    effect: "write",
    onlyChecks: true,
    shape: ({ tensor }) => tensor.shape,
    kernel({ tensor }, { message }) {
      const values = numbersOf(tensor);
      const faults = new Set<string>();
      for (let i = 0; i < values.length; i++) if (!Number.isFinite(values[i])) faults.add(describe(values[i]));
      if (faults.size > 0)
        throw invalidArgument(`${message}: the tensor has ${[...faults].sort().join(" and ")} values.`);
      return tensor;
    },
    gradient: {
      saves: [],
      tensor: (upstream, _, { message }) => check({ tensor: upstream }, { message: `${message} (in the gradient)` }),
    },
  });
  return check;
}

export const CheckNumerics = defineNumericsCheck("CheckNumerics", (value) => String(Math.abs(value)));
export const CheckNumericsV2 = defineNumericsCheck("CheckNumericsV2", String);

/** The first `count` elements in brackets, or all of them when it is negative. */
export function firstElements(tensor: HostTensor, count: number): string {
  if (isHandle(tensor.dtype)) return `[${tensor.dtype}]`;
  const shown = indicesUpTo(count < 0 ? tensor.size : Math.min(count, tensor.size)).map((i) =>
    tensor.dtype === "string" ? tensor.elementAt(i) : formatValues(tensor.dtype, [], () => tensor.elementAt(i)),
  );
  return `[${shown.join(" ")}${shown.length < tensor.size ? "..." : ""}]`;
}

export const Assert = defineOp("Assert", {
  onlyChecks: true,
  inputs: { condition: "bool", data: "list(T)" },
  outputs: {},
  attrs: { T: attr.types(undefined, undefined, { minimum: 1 }), summarize: attr.int(3) },
  effect: "write",
  shape: ({ condition }) => void withRank(condition.shape, 0, "condition"),
  kernel({ condition, data }, { summarize }) {
    if (scalarOf(condition)) return;
    throw invalidArgument(`assertion failed: ${data.map((tensor) => firstElements(tensor, summarize)).join(" ")}`);
  },
  gradient: null,
});

const CONSOLE_METHODS = new Map<string, "log" | "info" | "warn" | "error">([
  ["stdout", "log"],
  ["stderr", "error"],
  ["log(info)", "info"],
  ["log(warning)", "warn"],
  ["log(error)", "error"],
]);

function consoleMethodFor(stream: string): "log" | "info" | "warn" | "error" {
  const method = CONSOLE_METHODS.get(stream);
  if (method) return method;
  const refuse = stream.startsWith("file://") ? unimplemented : invalidArgument;
  throw refuse(`output_stream must be one of ${[...CONSOLE_METHODS.keys()].join(", ")}, but is ${stream}.`);
}

export const PrintV2 = defineOp("PrintV2", {
  inputs: { input: "string" },
  outputs: {},
  attrs: { output_stream: attr.string("stderr"), end: attr.string("\n") },
  effect: "write",
  shape({ input }, { output_stream }) {
    withRank(input.shape, 0, "input");
    consoleMethodFor(output_stream);
  },
  kernel({ input }, { output_stream, end }) {
    const text = `${input.elementAt(0)}${end}`;
    // Complete lines and log entries go to the console, which browsers have too.
    if (!text.endsWith("\n") && (output_stream === "stdout" || output_stream === "stderr"))
      writeToStandardStream(output_stream, text);
    else console[consoleMethodFor(output_stream)](text.replace(/\n$/, ""));
  },
});
