// A layer takes one input and some options here, where in Python it may take several positional arguments.

import { mapLeaves } from "../../core/nest.ts";
import type { Layer } from "../layers/layer.ts";
import type { PythonCall } from "../operations/operation.ts";
import { type Config, camelKeys, classNameOf, classOf, snakeKeys } from "../serialization.ts";

const ATTENTION = ["MultiHeadAttention", "GroupedQueryAttention", "GroupQueryAttention"];
const ATTENTION_INPUTS = ["query", "value", "key"];
const RECURRENT = ["RNN", "SimpleRNN", "LSTM", "GRU", "Bidirectional"];

const isAbsent = (value: unknown): boolean => value === null || value === undefined;

function fromAttention({ args, kwargs }: PythonCall): [unknown, Config] {
  const { query, value, key, query_mask, value_mask, key_mask, ...options } = kwargs;
  const input = [args[0] ?? query, args[1] ?? value, args[2] ?? key].filter((tensor) => !isAbsent(tensor));
  const masks = [query_mask, value_mask, key_mask].slice(0, input.length);
  return [input, masks.every(isAbsent) ? options : { ...options, mask: masks }];
}

function fromRecurrent({ args, kwargs }: PythonCall): [unknown, Config] {
  const { sequences, inputs, ...options } = kwargs;
  // Keras 2 lists the states after the input.
  const [input, ...states] = [args[0] ?? sequences ?? inputs, args[1] ?? []].flat();
  return [input, states.length > 0 ? { ...options, initial_state: states } : options];
}

function fromOther({ args, kwargs }: PythonCall): [unknown, Config] {
  if (args.length > 0) return [args.length === 1 ? args[0] : args, kwargs];
  const [first, ...options] = Object.entries(kwargs);
  return [first?.[1], Object.fromEntries(options)];
}

/** The input and the options for `apply`. */
export function fromPythonCall(layer: Layer, call: PythonCall): [input: unknown, options: object] {
  const name = classNameOf(classOf(layer));
  const convert = ATTENTION.includes(name) ? fromAttention : RECURRENT.includes(name) ? fromRecurrent : fromOther;
  const [input, options] = convert(call);
  return [input, mapLeaves(camelKeys(options), (leaf) => leaf ?? undefined) as object];
}

export function toPythonCall(layer: Layer, input: unknown, options: object): PythonCall {
  const kwargs = snakeKeys(Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined)));
  if (!ATTENTION.includes(classNameOf(classOf(layer)))) return { args: [input], kwargs };
  const { mask = [], ...others } = kwargs;
  const masks = (mask as unknown[]).map((entry, i) => [`${ATTENTION_INPUTS[i]}_mask`, entry]);
  const args = Array.isArray(input) ? input : [input, input];
  return { args, kwargs: { ...others, ...Object.fromEntries(masks) } };
}
