// A layer that holds other layers is made from its config by code that must know every layer class, its own included.
// That code is above the classes, in `configs/read-model.ts`, and fills in this table when it loads.

import type { Functional } from "./functional.ts";
import type { Layer } from "./layers/layer.ts";
import type { Sequential } from "./sequential.ts";
import type { KerasConfig, Serialized } from "./serialization.ts";

export const configReaders = {} as {
  layer(serialized: Serialized): Layer;
  functional(config: KerasConfig): Functional;
  sequential(config: KerasConfig): Sequential;
};
