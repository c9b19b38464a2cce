// Resource variables. A variable holds a tensor: a read shares it, and an assignment replaces it. Only a tensor that
// has never been shared may be changed in place.

import { attr } from "../../core/attrs.ts";
import { fromValues } from "../../core/create.ts";
import type { Content, DType, Handle, TypedArray } from "../../core/dtypes.ts";
import { blank, copyElements, fromHandle, handleOf } from "../../core/elements.ts";
import { failedPrecondition, invalidArgument } from "../../core/errors.ts";
import { formatShape, mergeShapes, type PartialShape, shapesCompatible } from "../../core/shape.ts";
import type { HostTensor, Tensor, TensorInfo } from "../../core/tensor.ts";
import { sub } from "../compose.ts";
import { defineOp } from "../define.ts";
import { AddN } from "../math/arithmetic.ts";
import { noteRead, VariableView } from "./views.ts";

/** What is known of a buffer that a call made, by which calls can tell when its memory is free. */
export interface Claim {
  readonly storage: TypedArray;
  /** Whether anything may hold it besides one variable and one call. */
  isSeen: boolean;
  /** By a call that has not ended. */
  isInUse: boolean;
  /** By a variable. */
  isHeld: boolean;
}

export class VariableState implements Handle {
  readonly name: string;
  readonly content: Content;
  /** The variable that this is, or is a copy of. A detached copy has none. */
  original: VariableState | undefined = this;
  #value: HostTensor | undefined;
  #isShared = true;
  #claim: Claim | undefined;

  constructor(name: string, content: Content) {
    this.name = name;
    this.content = content;
  }

  get initialized(): boolean {
    return this.#value !== undefined;
  }

  /** Another holder of the same value, for a call that must not see what is written next. */
  copy({ isDetached = false } = {}): VariableState {
    const copy = new VariableState(this.name, this.content);
    [copy.original, copy.#value] = [isDetached ? undefined : this.original, this.read()];
    return copy;
  }

  /** `follow` says whether the reader takes on the value's claim. */
  read(follow?: (claim: Claim) => boolean): HostTensor {
    this.#isShared = true;
    if (this.#claim && !this.#claim.isSeen && !follow?.(this.#claim)) this.#claim.isSeen = true;
    return this.peek();
  }

  /** The value, for a kernel that copies what it needs and keeps no reference. */
  peek(): HostTensor {
    noteRead(this);
    if (!this.#value)
      throw failedPrecondition(`the variable ${this.name} has no value yet. Run its initializer first.`);
    return this.#value;
  }

  write(value: HostTensor): void {
    checkFits(this.content, value.dtype, value.dims, `the variable ${this.name}`);
    VariableView.beforeWrite(this);
    value.keep();
    this.#value = value;
    this.#isShared = true;
    this.hold(undefined);
  }

  /** Takes the claim on the value's memory, and gives up the one before. */
  hold(claim: Claim | undefined): void {
    if (this.#claim) this.#claim.isHeld = false;
    if (claim) claim.isHeld = true;
    this.#claim = claim;
  }

  remember(): () => void {
    const value = this.#value && this.read();
    return () => {
      this.hold(undefined);
      [this.#value, this.#isShared] = [value, true];
    };
  }

  /** The value, for a kernel to write into. It is copied first if anything else may hold it. */
  editable(): HostTensor {
    const value = this.peek();
    VariableView.beforeWrite(this);
    if (!this.#isShared) return value;
    this.#value = blank(value.dtype, value.dims);
    this.#isShared = false;
    this.hold(undefined);
    copyElements(value, 0, this.#value, 0, value.size);
    return this.#value;
  }
}

/** The variable behind a handle, as the running call sees it. */
export function variableOf(resource: HostTensor): VariableState {
  const state = handleOf(resource);
  if (!(state instanceof VariableState)) throw invalidArgument("the resource is not a variable.");
  return VariableView.current?.resolve(state) ?? state;
}

function checkFits(content: Content | undefined, dtype: DType, shape: PartialShape, name = "the variable"): void {
  if (content && (content.dtype !== dtype || !shapesCompatible(content.shape, shape))) {
    throw invalidArgument(
      `${name} holds ${content.dtype} ${formatShape(content.shape)}, not ${dtype} ${formatShape(shape)}.`,
    );
  }
}

/** The shape of the variable behind a handle, whose dtype must be this one. */
export function variableShape({ content }: TensorInfo, dtype: DType): PartialShape {
  checkFits(content, dtype, content?.shape ?? null);
  return content?.shape ?? null;
}

export const VarHandleOp = defineOp("VarHandleOp", {
  resource: "named",
  inputs: {},
  outputs: { resource: "resource" },
  attrs: {
    container: attr.string(""),
    shared_name: attr.string(""),
    debug_name: attr.string(""),
    dtype: attr.type(),
    shape: attr.shape(),
    allowed_devices: attr.strings([]),
  },
  effect: "own",
  shape: () => [],
  content: (_, { dtype, shape }) => ({ dtype, shape }),
  kernel(_, { container, shared_name, debug_name, dtype, shape }, { node, resources }) {
    const name = shared_name || node?.name;
    const create = (): VariableState => new VariableState(debug_name || name || "Variable", { dtype, shape });
    return fromHandle("resource", name ? resources.findOrCreate(container, name, VariableState, create) : create());
  },
  gradient: null,
});

export const VarIsInitializedOp = defineOp("VarIsInitializedOp", {
  inputs: { resource: "resource" },
  outputs: { is_initialized: "bool" },
  attrs: {},
  effect: "read",
  shape: () => [],
  kernel: ({ resource }) => fromValues(variableOf(resource).initialized, "bool"),
  gradient: null,
});

export const ReadVariableOp = defineOp("ReadVariableOp", {
  inputs: { resource: "resource" },
  outputs: { value: "dtype" },
  attrs: { dtype: attr.type() },
  effect: "read",
  shape: ({ resource }, { dtype }) => variableShape(resource, dtype),
  kernel: ({ resource }) => variableOf(resource).read(),
  gradient: { saves: [], resource: (upstream) => upstream },
});

export const AssignVariableOp = defineOp("AssignVariableOp", {
  inputs: { resource: "resource", value: "dtype" },
  outputs: {},
  attrs: { dtype: attr.type(), validate_shape: attr.bool(false) },
  effect: "write",
  shape: ({ resource, value }, { dtype }) => checkFits(resource.content, dtype, value.shape),
  kernel({ resource, value }, { validate_shape }) {
    const variable = variableOf(resource);
    if (validate_shape && variable.initialized)
      mergeShapes(variable.peek().dims, value.dims, "the variable and the value");
    variable.write(value);
  },
  gradient: null,
});

function defineUpdate(name: string, change: (value: Tensor) => Tensor) {
  return defineOp(name, {
    inputs: { resource: "resource", value: "dtype" },
    outputs: {},
    attrs: { dtype: attr.type() },
    effect: "write",
    shape: ({ resource, value }, { dtype }) => checkFits(resource.content, dtype, value.shape),
    // AddN, because it refuses to broadcast.
    expand: ({ resource, value }, { dtype }) =>
      AssignVariableOp({ resource, value: AddN({ inputs: [ReadVariableOp({ resource }, { dtype }), change(value)] }) }),
    gradient: null,
  });
}

export const AssignAddVariableOp = defineUpdate("AssignAddVariableOp", (value) => value);
export const AssignSubVariableOp = defineUpdate("AssignSubVariableOp", (value) => sub(0, value));
