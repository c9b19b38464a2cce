// Converts the layer configs of Keras 2 and TF.js to the form of Keras 3.

import { add, clipByValue, multiply } from "../../api/math/index.ts";
import type { DType } from "../../core/dtypes.ts";
import type { Tensor } from "../../core/tensor.ts";
import { type KerasConfig, registerSerializable, type Serialized } from "../serialization.ts";

/** Keras 2's slope is 1/5, where Keras 3's is 1/6. */
const keras2HardSigmoid = (x: Tensor<"float32">): Tensor => clipByValue(add(multiply(x, 0.2), 0.5), 0, 1);

/** Registers that function, so that a model that uses it can be saved and loaded again. */
export const registerKeras2Functions = (): void => registerSerializable(keras2HardSigmoid, "keras2_hard_sigmoid");

/** Keys that Keras 3 dropped, and that never changed a result. */
const DROPPED = ["implementation", "input_length", "query_shape", "key_shape", "value_shape", "has_input_vocabulary"];

const without = (config: KerasConfig, keys: readonly string[]): KerasConfig =>
  Object.fromEntries(Object.entries(config).filter(([key]) => !keys.includes(key)));

function upgradeLayer(name: string, config: KerasConfig): KerasConfig {
  if (name === "LeakyReLU") return { negative_slope: config.alpha, ...without(config, ["alpha"]) };
  if (name.endsWith("Attention")) return without(config, ["causal"]);
  if (name === "BatchNormalization") return { ...config, axis: [config.axis ?? -1].flat()[0] };
  // TF.js repeats the cell's settings beside the layer's own.
  if (name === "RNN") {
    const repeated = Object.keys(Object(config.cell).config ?? {});
    return without(
      config,
      repeated.filter((key) => !["name", "trainable", "dtype", "batch_input_shape"].includes(key)),
    );
  }
  if (name === "GRU" || name === "GRUCell") return { ...config, reset_after: config.reset_after ?? false };
  if (/^(Depthwise|Separable)Conv/.test(name))
    return without(config, ["groups", "kernel_initializer", "kernel_regularizer", "kernel_constraint"]);
  if (/^Conv\dDTranspose/.test(name)) return without(config, ["groups"]);
  return config;
}

/** The classes that are now another class with some settings. `fromCudnn` converts the weights. */
const RENAMED: Readonly<Record<string, readonly [string, KerasConfig]>> = {
  SyncBatchNormalization: ["BatchNormalization", { synchronized: true }],
  TFDConcat: ["Concatenate", {}],
  TFDIdentity: ["Identity", {}],
  CuDNNLSTM: ["LSTM", {}],
  CuDNNGRU: ["GRU", { reset_after: true }],
};

export function withCurrentName(entry: Serialized): Serialized {
  if (!Object.hasOwn(RENAMED, entry.class_name)) return entry;
  const [class_name, settings] = RENAMED[entry.class_name];
  return { ...entry, class_name, registered_name: null, config: { ...entry.config, ...settings } };
}

export function upgrade(serialized: Serialized): Serialized {
  const { class_name: name } = serialized;
  const entries = Object.entries(
    upgradeLayer(name, name.startsWith("LocallyConnected") ? serialized.config : without(serialized.config, DROPPED)),
  ).map(([key, value]) => {
    const isHardSigmoid = key.endsWith("activation") && /^hard_?sigmoid$/i.test(String(value));
    return [key, isHardSigmoid ? keras2HardSigmoid : value];
  });
  return { ...serialized, config: Object.fromEntries(entries) };
}

/** Keras 2's preprocessing layers give ids as int64, and vectors as float32. */
export function keras2OutputDType({ output_mode, invert }: KerasConfig): DType | undefined {
  if (typeof output_mode !== "string" || invert) return undefined;
  return output_mode === "int" ? "int64" : "float32";
}
