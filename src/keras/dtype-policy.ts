// Which dtype a layer keeps its weights in and which it computes in, and the defaults for new layers.

import { describeValue } from "../core/create.ts";
import { type FloatDType, floatTypes } from "../core/dtypes.ts";
import { invalidArgument } from "../core/errors.ts";

export type PolicyName = FloatDType | "mixed_float16" | "mixed_bfloat16";
export type PolicyLike = PolicyName | DTypePolicy;

const POLICY_NAMES: readonly unknown[] = [...floatTypes, "mixed_float16", "mixed_bfloat16"];

export const isPolicyName = (value: unknown): value is PolicyName => POLICY_NAMES.includes(value);

/** One dtype for weights and arithmetic, or float32 weights with arithmetic in a dtype of 16 bits. */
export class DTypePolicy {
  readonly name: PolicyName;
  readonly computeDtype: FloatDType;
  readonly variableDtype: FloatDType;

  constructor(name: PolicyName) {
    if (!isPolicyName(name))
      throw invalidArgument(`dtype must be one of ${POLICY_NAMES.join(", ")}, but is ${describeValue(name)}.`);
    this.name = name;
    this.computeDtype = name.replace("mixed_", "") as FloatDType;
    this.variableDtype = this.computeDtype === name ? this.computeDtype : "float32";
  }
}

export const toPolicy = (policy: PolicyLike): DTypePolicy =>
  policy instanceof DTypePolicy ? policy : new DTypePolicy(policy);

export const isMixed = (policy: DTypePolicy): boolean => policy.computeDtype !== policy.variableDtype;

/** A policy that computes in the dtype of its weights, but keeps its name, so that it is saved as it was loaded. */
export const widened = (policy: DTypePolicy): DTypePolicy =>
  Object.assign(new DTypePolicy(policy.name), { computeDtype: policy.variableDtype });

let defaultFloat: FloatDType = "float32";
let chosenPolicy: DTypePolicy | undefined;

/** The default dtype of layers, inputs, initializers and `keras.ops`. */
export const floatx = (): FloatDType => defaultFloat;

/** Sets the default dtype of what is created from now on. A global policy takes precedence for layers. */
export function setFloatx(dtype: FloatDType): void {
  if (!floatTypes.includes(dtype))
    throw invalidArgument(
      `setFloatx: the dtype must be one of ${floatTypes.join(", ")}, but is ${describeValue(dtype)}.`,
    );
  defaultFloat = dtype;
}

/** The policy of a new layer that is given no `dtype`. */
export const globalPolicy = (): DTypePolicy => chosenPolicy ?? new DTypePolicy(defaultFloat);

/** Sets the policy of the layers that are created from now on. With `null`, they follow `floatx` again. */
export function setGlobalPolicy(policy: PolicyLike | null): void {
  chosenPolicy = policy === null ? undefined : toPolicy(policy);
}
