// How the built-in layers record their arguments, and read them back with the defaults of their schemas.

import { describeValue } from "../../core/create.ts";
import { invalidArgument } from "../../core/errors.ts";
import { type ActivationLike, nameOfActivation } from "../activations.ts";
import { type ConstraintLike, toConstraint } from "../constraints.ts";
import { type InitializerLike, toInitializer } from "../initializers.ts";
import { type RegularizerLike, toRegularizer } from "../regularizers.ts";
import { isSerialized, type KerasConfig, Serializable, settingsOf } from "../serialization.ts";
import type { LayerOptions, WeightOptions } from "./layer.ts";

/** Whether an activation is a layer, or the config of one. */
export const isActivationLayer = (value: unknown): boolean =>
  value instanceof Serializable || (isSerialized(value) && value.class_name !== "function");

/** The options for which Keras takes `None` to mean something other than the default, and what it means. */
const MEANINGS_OF_NULL: readonly (readonly [keys: RegExp, meaning: unknown])[] = [
  [/^(recurrentA|a)ctivation$/, "linear"],
  [/Initializer$/, "glorot_uniform"],
  [/^(useBias|useScale|center|scale|unitForgetBias|resetAfter)$/, false],
];

function resolved(key: string, given: unknown): unknown {
  const value = given === null ? MEANINGS_OF_NULL.find(([keys]) => keys.test(key))?.[1] : given;
  if (value === undefined) return undefined;
  if (key.endsWith("Initializer")) return toInitializer(value as InitializerLike);
  if (key.endsWith("Regularizer")) return toRegularizer(value as RegularizerLike);
  if (key.endsWith("Constraint")) return toConstraint(value as ConstraintLike);
  return /activation$/i.test(key) && !isActivationLayer(value)
    ? (nameOfActivation(value as ActivationLike) ?? value)
    : value;
}

/**
 * Builds the arguments that a constructor passes to `super`. Names are resolved now, so that a wrong one is refused at
 * once and the config has Keras's spelling. A null in `options` means Keras's `None`; a null in `others` is kept.
 */
export function allArguments<T extends object = LayerOptions>(options: object, others: object = {}): NoInfer<T> {
  if (typeof options !== "object" || options === null || Array.isArray(options))
    throw invalidArgument(`A layer's options must be an object, but are ${describeValue(options)}.`);
  return {
    ...Object.fromEntries(Object.entries(options).map(([key, value]) => [key, resolved(key, value)])),
    ...others,
  } as T;
}

/** The options of one weight: for `kernel`, these are `kernelInitializer`, `kernelRegularizer` and `kernelConstraint`. */
export type WeightSettings<Name extends string> = {
  readonly [Key in `${Name}Initializer`]?: InitializerLike | null;
} & {
  readonly [Key in `${Name}Regularizer`]?: RegularizerLike | null;
} & { readonly [Key in `${Name}Constraint`]?: ConstraintLike | null };

/** The options of `addWeight` that a layer's `WeightSettings<Name>` stand for. */
export function weightSettings(layer: Serializable, name: string): Omit<WeightOptions, "shape"> {
  const all = settingsOf<KerasConfig>(layer);
  return {
    name,
    initializer: all[`${name}Initializer`] as InitializerLike,
    regularizer: all[`${name}Regularizer`] as RegularizerLike,
    constraint: all[`${name}Constraint`] as ConstraintLike,
  };
}

/** One axis or several, as a list. */
export function toAxes(axis: unknown, name: string): number[] {
  const axes = [axis].flat();
  if (axes.every(Number.isInteger)) return axes as number[];
  throw invalidArgument(`${name} must be a whole number or a list of them, but is ${describeValue(axis)}.`);
}
