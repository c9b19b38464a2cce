// Resolves optimizers, losses and metrics from names and functions, and converts them to and from Keras's JSON.

import { describeValue } from "../../core/create.ts";
import { invalidArgument, unimplemented } from "../../core/errors.ts";
import type { Tensor } from "../../core/tensor.ts";
import * as losses from "../losses/index.ts";
import * as metrics from "../metrics/index.ts";
import { lookUp, snakeCase } from "../names.ts";
import * as optimizers from "../optimizers/index.ts";
import * as updateRules from "../optimizers/rules.ts";
import {
  deserialize,
  findRegistered,
  isSerialized,
  Serializable,
  type SerializableClass,
  serialize,
  toJson,
} from "../serialization.ts";

import { castTo } from "../targets.ts";

export type OptimizerName =
  | "adadelta"
  | "adafactor"
  | "ftrl"
  | "lamb"
  | "muon"
  | "schedulefreeadamw"
  | "adagrad"
  | "adam"
  | "adamax"
  | "adamw"
  | "lion"
  | "nadam"
  | "rmsprop"
  | "sgd";

/** The names that are valid for both a loss and a metric. `crossentropy` picks its variant by the shapes. */
export type MeasureName =
  | "binary_crossentropy"
  | "bce"
  | "binary_focal_crossentropy"
  | "categorical_crossentropy"
  | "categorical_focal_crossentropy"
  | "categorical_hinge"
  | "cosine_similarity"
  | "crossentropy"
  | "hinge"
  | "huber"
  | "kl_divergence"
  | "kld"
  | "log_cosh"
  | "mean_absolute_error"
  | "mae"
  | "mean_absolute_percentage_error"
  | "mape"
  | "mean_squared_error"
  | "mse"
  | "mean_squared_logarithmic_error"
  | "msle"
  | "poisson"
  | "sparse_categorical_crossentropy"
  | "squared_hinge";

export type LossName = MeasureName | "circle" | "ctc" | "dice" | "tversky";

/** `accuracy` picks the binary, categorical or sparse variant by the shapes of the targets and predictions. */
export type MetricName =
  | MeasureName
  | "accuracy"
  | "acc"
  | "auc"
  | "binary_accuracy"
  | "categorical_accuracy"
  | "concordance_correlation"
  | "f1_score"
  | "pearson_correlation"
  | "false_negatives"
  | "false_positives"
  | "precision"
  | "r2_score"
  | "recall"
  | "root_mean_squared_error"
  | "sparse_categorical_accuracy"
  | "sparse_top_k_categorical_accuracy"
  | "top_k_categorical_accuracy"
  | "true_negatives"
  | "true_positives";

export type LossLike = losses.Loss | LossName | losses.LossFunction;
export type MetricLike = metrics.Metric | MetricName | losses.Loss | losses.LossFunction;

type Measure = losses.LossFunction;
type Maker<T> = (name: string) => T;

const ABBREVIATIONS: Readonly<Record<string, string>> = {
  acc: "accuracy",
  bce: "binary_crossentropy",
  ce: "crossentropy",
  huber_loss: "huber",
  kld: "kl_divergence",
  kullback_leibler_divergence: "kl_divergence",
  mae: "mean_absolute_error",
  mape: "mean_absolute_percentage_error",
  mse: "mean_squared_error",
  msle: "mean_squared_logarithmic_error",
};

const inFull = (name: unknown): unknown =>
  typeof name === "string" && Object.hasOwn(ABBREVIATIONS, name.toLowerCase())
    ? ABBREVIATIONS[name.toLowerCase()]
    : name;

const suitingShapes =
  (binary: Measure, sparse: Measure, oneHot: Measure): Measure =>
  (yTrue: Tensor, yPred: Tensor) => {
    const isOneHot = yTrue.rank === yPred.rank && yTrue.dims.at(-1) !== 1;
    return (yPred.rank < 2 || yPred.dims.at(-1) === 1 ? binary : isOneHot ? oneHot : sparse)(yTrue, yPred);
  };

const anyCrossentropy = (): Measure =>
  suitingShapes(losses.binaryCrossentropy, losses.sparseCategoricalCrossentropy, losses.categoricalCrossentropy);

class AnyAccuracy extends metrics.MeanMetricWrapper {
  override readonly direction = "up";

  constructor(name: string) {
    super(suitingShapes(metrics.binaryAccuracy, metrics.sparseCategoricalAccuracy, metrics.categoricalAccuracy), {
      name,
    });
  }
}

/** A factory for each class in a module's exports, by the class's Keras name. */
function makersOf<T>(exported: object): Record<string, Maker<T>> {
  const classes = Object.values(exported).filter((value): value is SerializableClass =>
    Object.hasOwn(value, "className"),
  );
  return Object.fromEntries(
    classes.map((type) => [snakeCase(type.className as string), (name: string) => type.fromConfig({ name }) as T]),
  );
}

/** The built-in functions by Keras's names. The names come from the exports, since a minifier renames functions. */
function builtinFunctions(): Map<string, Measure> {
  const entries = Object.entries({ ...losses, ...metrics }).filter(([name]) => /^[a-z]/.test(name));
  return new Map(entries.map(([name, measure]) => [snakeCase(name), measure as Measure]));
}

const builtinNameOf = (measure: Measure): string | undefined =>
  [...builtinFunctions()].find(([, builtin]) => builtin === measure)?.[0];

const nameOf = (measure: Measure): string => builtinNameOf(measure) ?? (snakeCase(measure.name) || "lambda");

export function getOptimizer(given: optimizers.Optimizer | OptimizerName): optimizers.Optimizer {
  if (given instanceof optimizers.Optimizer) return given;
  const makers = Object.entries(makersOf<optimizers.Optimizer>(updateRules));
  const byName = Object.fromEntries(makers.map(([name, make]) => [name.replaceAll("_", ""), make]));
  return lookUp(byName, given, "optimizer")(given);
}

function refuseClass(given: unknown): void {
  if ((given as Measure | undefined)?.prototype instanceof Serializable)
    throw invalidArgument(`compile needs an instance, made with new, but got a class: ${describeValue(given)}.`);
}

export function getLoss(given: LossLike): losses.Loss {
  refuseClass(given);
  if (given instanceof losses.Loss) return given;
  if (typeof given === "function") return new losses.LossFunctionWrapper(given, { name: nameOf(given) });
  const crossentropy: Maker<losses.Loss> = (name) => new losses.LossFunctionWrapper(anyCrossentropy(), { name });
  return lookUp({ ...makersOf<losses.Loss>(losses), crossentropy }, inFull(given), "loss")(given);
}

export function getMetric(given: MetricLike): metrics.Metric {
  refuseClass(given);
  if (given instanceof metrics.Metric) return given;
  if (given instanceof losses.Loss)
    return new metrics.MeanMetricWrapper((yTrue, yPred) => given.apply(yTrue, yPred), { name: given.name });
  if (typeof given === "function") {
    // As in Keras, the targets are cast to the predictions' dtype first.
    const measure: Measure = (yTrue, yPred) => given(castTo(yTrue, yPred.dtype), yPred);
    return new metrics.MeanMetricWrapper(measure, { name: nameOf(given) });
  }
  const wrap =
    (measure: Measure): Maker<metrics.Metric> =>
    (name) =>
      new metrics.MeanMetricWrapper(measure, { name });
  const { mean: _mean, sum: _sum, ...classes } = makersOf<metrics.Metric>(metrics);
  const makers = {
    ...classes,
    accuracy: (name: string) => new AnyAccuracy(name),
    crossentropy: wrap(anyCrossentropy()),
    huber: wrap(losses.huber),
    log_cosh: wrap(losses.logCosh),
    binary_focal_crossentropy: wrap(losses.binaryFocalCrossentropy),
    categorical_focal_crossentropy: wrap(losses.categoricalFocalCrossentropy),
  };
  return lookUp(makers, inFull(given), "metric")(given);
}

/** One loss or metric as Keras writes it. */
export function identifierToJson(given: unknown): unknown {
  if (given instanceof metrics.MeanMetricWrapper && given.constructor === metrics.MeanMetricWrapper) {
    const config = { name: given.name, fn: identifierToJson(given.wrappedFunction) };
    return { module: "keras.metrics", class_name: "MeanMetricWrapper", config, registered_name: null };
  }
  if (given instanceof Serializable) return serialize(given);
  if (typeof given !== "function") return given ?? null;
  const registered = toJson(given);
  const name = typeof registered === "string" ? registered : nameOf(given as Measure);
  return { module: "builtins", class_name: "function", config: name, registered_name: "function" };
}

function functionNamed(name: string, kind: string): unknown {
  const found = findRegistered(name) ?? builtinFunctions().get(inFull(name) as string);
  if (found) return found;
  throw unimplemented(`The ${kind} ${name} is unknown. Register a function for it with tf.keras.saving.register.`);
}

/** The inverse of `identifierToJson`, for any arrays and records of losses or metrics. */
export function identifiersFromJson(json: unknown, kind: "loss" | "metric"): unknown {
  if (typeof json === "string") return findRegistered(json) ?? json;
  if (typeof json !== "object" || json === null) return json;
  if (Array.isArray(json)) return json.map((entry) => identifiersFromJson(entry, kind));
  if (!isSerialized(json))
    return Object.fromEntries(Object.entries(json).map(([key, entry]) => [key, identifiersFromJson(entry, kind)]));
  if (json.class_name === "function") return functionNamed(String(json.config), kind);
  if (json.class_name === "__tuple__") return identifiersFromJson(json.config.value, kind);
  // Keras 2 writes a metric that was given by name in the form that it was resolved to.
  const fn = json.class_name === "MeanMetricWrapper" && json.config.fn;
  if (fn)
    return new metrics.MeanMetricWrapper(functionNamed(String(isSerialized(fn) ? fn.config : fn), kind) as Measure, {
      name: String(json.config.name),
    });
  return deserialize(json, kind === "loss" || json.module === "keras.losses" ? losses : metrics, kind);
}
