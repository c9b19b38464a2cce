import { isPlainObject } from "../../core/nest.ts";
import { checkOptions } from "../../core/options.ts";
import { Tensor } from "../../core/tensor.ts";
import { PrintV2 } from "../../ops/indexing/debugging.ts";
import { StringJoin } from "../../ops/string/concatenation.ts";
import { StringFormat } from "../../ops/string/format.ts";

/** A tensor, or a plain value that prints as itself. */
export type Printable = Tensor | string | number | bigint | boolean;

export interface PrintOptions {
  /** `"stderr"` by default. */
  readonly outputStream?: "stdout" | "stderr";
  /** How many entries to show at each end of an axis, or -1 for all. 3 by default. */
  readonly summarize?: number;
  /** What goes between the values. A space by default. */
  readonly sep?: string;
  /** What goes after them. A line end by default, which is all that a browser's console allows. */
  readonly end?: string;
}

/** Prints values on one line. Inside `tf.function` it prints on every call, where `console.log` prints only once. */
export function print(...values: Printable[] | [...Printable[], PrintOptions]): void {
  const hasOptions = isPlainObject(values.at(-1));
  const options = (hasOptions ? values.at(-1) : {}) as PrintOptions;
  checkOptions("print", options, ["outputStream", "summarize", "sep", "end"]);
  const { outputStream, summarize, sep = " ", end } = options;
  const inputs = (hasOptions ? values.slice(0, -1) : values).map((value) => {
    if (!(value instanceof Tensor)) return String(value);
    const isText = value.dtype === "string" && value.partialShape?.length === 0;
    return isText ? value : StringFormat({ inputs: [value] }, { summarize });
  });
  const line = inputs.length === 0 ? "" : StringJoin({ inputs }, { separator: sep });
  PrintV2({ input: line }, { output_stream: outputStream, end });
}
