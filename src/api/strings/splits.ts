import { checkOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import { Slice } from "../../ops/array/slices.ts";
import { reshape } from "../../ops/compose.ts";
import { StringSplit, StringSplitV2 } from "../../ops/string/splits.ts";
import { RaggedTensor } from "../ragged/ragged-tensor.ts";
import { sizeAlong } from "../sparse/operands.ts";
import type { TensorLike } from "../types.ts";
import { expandStrings } from "./rows.ts";
import type { StringRows, StringsLike } from "./types.ts";

function splitWith<T extends StringsLike>(
  input: T,
  op: (strings: Tensor) => { indices: Tensor; values: Tensor },
): StringRows<T, "string"> {
  const [tokens] = expandStrings(input, (strings) => {
    const { indices, values } = op(strings);
    const rowIds = reshape(Slice({ input: indices, begin: [0, 0], size: [-1, 1] }), [-1]);
    return [RaggedTensor.fromValueRowIds(values, rowIds, { nrows: sizeAlong(strings, 0) })];
  });
  return tokens as StringRows<T, "string">;
}

export interface StringSplitOptions {
  /** What to split at. By default any run of white space, which gives no empty tokens. */
  readonly sep?: TensorLike<"string">;
  /** The most splits to make in one string. By default there is no limit. */
  readonly maxsplit?: number;
}

/** The tokens of each string. */
export function split<T extends StringsLike>(input: T, options: StringSplitOptions = {}): StringRows<T, "string"> {
  const { sep = "", maxsplit } = checkOptions("strings.split", options, ["sep", "maxsplit"]);
  return splitWith(input, (strings) => StringSplitV2({ input: strings, sep }, { maxsplit }));
}

/** The bytes of each string, each as a string of its own. */
export function bytesSplit<T extends StringsLike>(input: T): StringRows<T, "string"> {
  return splitWith(input, (strings) => StringSplit({ input: strings, delimiter: "" }));
}
