import { isPlainObject } from "../../core/nest.ts";
import { Tensor } from "../../core/tensor.ts";
import { PrintV2 } from "../../ops/indexing/debugging.ts";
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
}

/** Prints values on one line. Inside `tf.function` it prints on every call, where `console.log` prints only once. */
export function print(...values: Printable[] | [...Printable[], PrintOptions]): void {
  const hasOptions = isPlainObject(values.at(-1));
  const { outputStream, summarize, sep = " " } = (hasOptions ? values.at(-1) : {}) as PrintOptions;
  // Text goes in as tensors, so that nothing in it can be taken for a placeholder.
  const inputs = (hasOptions ? values.slice(0, -1) : values)
    .flatMap((value, i) => (i > 0 ? [sep, value] : [value]))
    .map((value) => (value instanceof Tensor ? value : String(value)));
  PrintV2(
    { input: StringFormat({ inputs }, { template: "%s".repeat(inputs.length), summarize }) },
    { output_stream: outputStream },
  );
}
