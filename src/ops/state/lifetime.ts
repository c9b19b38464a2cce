import { attr } from "../../core/attrs.ts";
import { defineOp } from "../define.ts";

/**
 * The garbage collector frees a resource along with its last handle, so there is nothing to do here. TensorFlow
 * treats its own reference-counted handles, which all eager variables have, in the same way.
 */
export const DestroyResourceOp = defineOp("DestroyResourceOp", {
  inputs: { resource: "resource" },
  outputs: {},
  attrs: { ignore_lookup_error: attr.bool(true) },
  effect: "write",
  shape() {},
  kernel() {},
});

/** A read never copies a variable here. */
export const DisableCopyOnRead = defineOp("DisableCopyOnRead", {
  inputs: { resource: "resource" },
  outputs: {},
  attrs: {},
  effect: "read",
  shape() {},
  kernel() {},
});
