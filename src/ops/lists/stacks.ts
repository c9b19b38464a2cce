// The mutable stacks on which a TF1 loop leaves values for its gradient.

import { attr } from "../../core/attrs.ts";
import type { Content, Handle } from "../../core/dtypes.ts";
import { fromHandle, scalarOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { withRank } from "../../core/shape.ts";
import type { HostTensor } from "../../core/tensor.ts";
import { defineOp } from "../define.ts";
import { heldBy } from "./variant.ts";

class Stack implements Handle {
  readonly content: Content;
  /** Negative for no limit. */
  readonly capacity: number;
  readonly items: HostTensor[] = [];
  closed = false;

  constructor(content: Content, capacity: number) {
    this.content = content;
    this.capacity = capacity;
  }
}

function openStack(handle: HostTensor, dtype: string): Stack {
  const stack = heldBy(handle, Stack, "a stack");
  if (stack.closed) throw invalidArgument("the stack has been closed.");
  if (stack.content.dtype !== dtype) throw invalidArgument(`the stack holds ${stack.content.dtype}, not ${dtype}.`);
  return stack;
}

export const StackV2 = defineOp("StackV2", {
  resource: "new",
  inputs: { max_size: "int32" },
  outputs: { handle: "resource" },
  attrs: { elem_type: attr.type(), stack_name: attr.string("") },
  effect: "own",
  shape: ({ max_size }) => withRank(max_size.shape, 0, "max_size"),
  kernel: ({ max_size }, { elem_type }) =>
    fromHandle("resource", new Stack({ dtype: elem_type, shape: null }, scalarOf(max_size))),
  gradient: null,
});

export const StackPushV2 = defineOp("StackPushV2", {
  inputs: { handle: "resource", elem: "T" },
  outputs: { output: "T" },
  attrs: { T: attr.type(), swap_memory: attr.bool(false) },
  effect: "write",
  shape: ({ elem }) => elem.shape,
  kernel({ handle, elem }) {
    const { items, capacity } = openStack(handle, elem.dtype);
    if (items.length === capacity) throw invalidArgument(`the stack is full: it may hold ${capacity} elements.`);
    items.push(elem);
    return elem;
  },
  gradient: null,
});

export const StackPopV2 = defineOp("StackPopV2", {
  inputs: { handle: "resource" },
  outputs: { elem: "elem_type" },
  attrs: { elem_type: attr.type() },
  effect: "write",
  shape: () => null,
  kernel({ handle }, { elem_type }) {
    const item = openStack(handle, elem_type).items.pop();
    if (!item) throw invalidArgument("cannot pop from an empty stack.");
    return item;
  },
  gradient: null,
});

export const StackCloseV2 = defineOp("StackCloseV2", {
  inputs: { handle: "resource" },
  outputs: {},
  attrs: {},
  effect: "write",
  shape() {},
  kernel({ handle }) {
    const stack = heldBy(handle, Stack, "a stack");
    stack.closed = true;
    stack.items.length = 0;
  },
  gradient: null,
});
