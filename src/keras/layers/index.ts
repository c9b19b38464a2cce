export { BaseLayer, type NamedLayers } from "./base-layer.ts";
export { Conv2D, type Conv2DOptions } from "./convolution.ts";
export { Dense } from "./dense.ts";
export { Dropout, type DropoutOptions } from "./dropout.ts";
export { type CallOptions, Layer, type LayerOptions, type WeightOptions } from "./layer.ts";
export type { LinearOptions } from "./linear.ts";
export { MaxPooling2D, type Pooling2DOptions } from "./pooling.ts";
export { Flatten } from "./reshaping.ts";
export type { DataFormat, Size2D, WindowOptions } from "./windows.ts";
