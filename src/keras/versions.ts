// Some layers and optimizers compute differently in Keras 2 and Keras 3. One from a Keras 2 file keeps Keras 2's rules.

import type { ConfigWriter } from "./configs/read-layer.ts";
import type { KerasConfig } from "./serialization.ts";

interface Keras2Rules {
  /** The arguments that Keras 3's class would refuse. */
  readonly settings: KerasConfig;
  /** Whether the layer has met a mask that Keras 3 would treat differently. */
  hasMaskMattered: boolean;
}

const fromKeras2 = new WeakMap<object, Keras2Rules>();

/** The key beside a config that holds those `settings`. Keras 3 ignores it, and so trains on by its own rules. */
export const KERAS2_RULES = "keras2_rules";

/** The key within a config that makes Keras 3 refuse a model whose predictions it would change. */
export const KERAS2_MASKS = "keras2_masks";

export function useKeras2Rules<T extends object>(object: T, settings: KerasConfig = {}): T {
  if (!fromKeras2.has(object)) fromKeras2.set(object, { settings, hasMaskMattered: false });
  return object;
}

export function copyVersionRules(original: object, copy: object): void {
  const rules = fromKeras2.get(original);
  if (rules) fromKeras2.set(copy, { ...rules });
}

/** Whether the object follows Keras 2 in a rule that affects only training. */
export const trainsAsKeras2 = (object: object): boolean => fromKeras2.has(object);

/** Whether the layer treats masks as Keras 2 does. Ask only when there is a mask for which the answer matters. */
export function masksAsKeras2(layer: object): boolean {
  const rules = fromKeras2.get(layer);
  if (rules) rules.hasMaskMattered = true;
  return rules !== undefined;
}

/** The `config` entry of a serialized object, with the keys that keep its rules. */
export function withVersionRules(object: object, config: KerasConfig): { config: KerasConfig } {
  const rules = fromKeras2.get(object);
  return {
    config: rules?.hasMaskMattered ? { ...config, [KERAS2_MASKS]: true } : config,
    ...(rules && { [KERAS2_RULES]: rules.settings }),
  };
}

/** The library that wrote a file with this `keras_version`. */
export function writerOf(version: unknown, otherwise: ConfigWriter = "keras3"): ConfigWriter {
  const writers: Record<string, ConfigWriter> = { 1: "keras2", 2: "keras2", 3: "keras3", tfjs: "tfjs" };
  return writers[/^([123](?=\.)|tfjs)/.exec(String(version))?.[0] ?? ""] ?? otherwise;
}
