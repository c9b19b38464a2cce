export * from "./activations.ts";
export * from "./convolution.ts";
export * from "./losses.ts";
export type {
  ConvolutionOptions,
  DataFormat1D,
  DataFormat2D,
  DataFormat3D,
  ExplicitPadding,
  LayoutOptions,
  Padding,
  WindowSizes,
} from "./options.ts";
export * from "./pooling.ts";
