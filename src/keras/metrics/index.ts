export {
  binaryCrossentropy,
  binaryFocalCrossentropy,
  categoricalCrossentropy,
  categoricalFocalCrossentropy,
  categoricalHinge,
  hinge,
  huber,
  klDivergence,
  logCosh,
  meanAbsoluteError,
  meanAbsolutePercentageError,
  meanSquaredError,
  meanSquaredLogarithmicError,
  poisson,
  sparseCategoricalCrossentropy,
  squaredHinge,
} from "../losses/functions.ts";
export * from "./accuracy.ts";
export * from "./auc.ts";
export * from "./confusion.ts";
export * from "./correlation.ts";
export * from "./errors.ts";
export * from "./functions.ts";
export { Mean, MeanMetricWrapper, Sum } from "./means.ts";
export { type Direction, Metric, type MetricOptions, type MetricVariableOptions } from "./metric.ts";
export * from "./overlap.ts";
export * from "./scores.ts";
export * from "./trade-offs.ts";
