// Captures everything that a Keras file holds in one synchronous step, so that later changes stay out of the file.

import { fromValues } from "../../core/create.ts";
import { isHalf } from "../../core/dtypes.ts";
import { failedPrecondition, invalidArgument } from "../../core/errors.ts";
import { isPlainObject, leavesOf, mapLeaves } from "../../core/nest.ts";
import { checkOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import { TensorSpec } from "../../graph/tensor-spec.ts";
import { type PathLike, toPath } from "../../io/files.ts";
import { baseName } from "../../io/paths.ts";
import { Cast } from "../../ops/math/cast.ts";
import type { SaveModelOptions } from "../base-model.ts";
import { formatKerasJson, rewrite } from "../configs/json.ts";
import { BaseLayer } from "../layers/base-layer.ts";
import type { Layer } from "../layers/layer.ts";
import { LossScaleOptimizer } from "../optimizers/loss-scale.ts";
import type { Optimizer } from "../optimizers/optimizer.ts";
import { checkPositive } from "../ranges.ts";
import { type KerasConfig, serialize } from "../serialization.ts";
import { valuesToSave } from "./optimizer-state.ts";
import { below, INNER_OPTIMIZER, namesInList, OWNERS, pathsOf, storedWeightsOf } from "./paths.ts";

/** The captured contents. Tensors never change, so training may continue while they are written. */
export interface ModelSnapshot {
  readonly path: string;
  /** The text of `config.json`. A file of weights has none. */
  readonly config?: string;
  /** If it is set, `path` is an index of files that each hold at most this many bytes of weights. */
  readonly shardBytes?: number;
  readonly tensors: Map<string, Tensor>;
  readonly groups: string[];
  readonly assets: Map<string, Uint8Array>;
}

/** Keras casts each value to its variable's dtype, so those that HDF5 has no plain type for are widened. */
const storable = (x: Tensor): Tensor =>
  isHalf(x.dtype) || x.dtype === "bool" ? Cast({ x }, { DstT: "float32" }) : x.operand();

function takeValues(model: BaseLayer, path: string, includeOptimizers: boolean): ModelSnapshot {
  if (!model.built)
    throw failedPrecondition(`${model.name} cannot be saved until it has been called or given an input shape.`);
  model.refuseUnreachable();
  const snapshot: ModelSnapshot = { path, tensors: new Map(), groups: [], assets: new Map() };
  const store = (group: string, values: object): void => {
    snapshot.groups.push(below(group, "vars"));
    for (const [name, value] of Object.entries(values)) {
      if (value instanceof Uint8Array) snapshot.assets.set(below(group, name), value);
      else snapshot.tensors.set(below(group, `vars/${name}`), storable(value));
    }
  };
  const storeOptimizer = (group: string, optimizer: Optimizer): void => {
    store(group, valuesToSave(optimizer));
    const inner = optimizer.innerOptimizers;
    const names =
      optimizer instanceof LossScaleOptimizer
        ? [INNER_OPTIMIZER]
        : namesInList(inner).map((name) => `optimizers/${name}`);
    for (const [i, name] of names.entries()) storeOptimizer(below(group, name), inner[i]);
  };
  const paths = pathsOf(model);
  const places = new Map(storedWeightsOf(paths).map((weight, i) => [weight, i]));
  for (const [item, [group]] of paths) {
    if (item instanceof BaseLayer) store(group, { ...item.savedValues(), ...item.savedExtras() });
    else if (includeOptimizers) {
      storeOptimizer(group, item);
      const owners = item.slottedVariables().map((weight) => places.get(weight));
      if (owners.length > 0 && !owners.includes(undefined))
        snapshot.tensors.set(below(group, OWNERS), fromValues(owners, "int32"));
    }
  }
  return snapshot;
}

/** A subclassed model creates its weights in its first call, so the file records the shapes and dtypes of that call. */
function buildConfigOf(model: BaseLayer): KerasConfig {
  const own = (model as { getBuildConfig?(): KerasConfig }).getBuildConfig?.();
  if (own) return own;
  const { inputSpec } = model as Layer;
  const shapeOf = (spec: unknown) =>
    spec instanceof TensorSpec ? spec.shape?.map((size) => (size < 0 ? null : size)) : null;
  // Keras has no key for the dtypes, and ignores this one.
  const dtypes = leavesOf(inputSpec).flatMap((spec) => (spec instanceof TensorSpec ? [spec.dtype] : []));
  return { input_shape: mapLeaves(inputSpec, shapeOf), input_dtypes: dtypes };
}

const withoutCompileConfigs = (json: unknown): unknown =>
  rewrite(json, (value) =>
    isPlainObject(value) && value.compile_config
      ? withoutCompileConfigs({ ...value, compile_config: undefined })
      : undefined,
  );

function checkEnding(location: PathLike, ending: string, advice: string): string {
  const path = toPath(location);
  if (baseName(path).endsWith(ending)) return path;
  throw invalidArgument(`The name of ${path} must end in ${ending}, as Keras requires. ${advice}`);
}

export function snapshotWeights(model: BaseLayer, location: PathLike, maxShardSize?: number): ModelSnapshot {
  if (maxShardSize === undefined)
    return takeValues(model, checkEnding(location, ".weights.h5", "model.save writes a whole model."), true);
  const path = checkEnding(location, ".weights.json", "That file lists the shards.");
  return { ...takeValues(model, path, true), shardBytes: checkPositive(maxShardSize, "maxShardSize") * 2 ** 30 };
}

export const architectureOf = (model: BaseLayer): string =>
  formatKerasJson(withoutCompileConfigs({ ...serialize(model), build_config: buildConfigOf(model) }));

export function snapshotModel(model: BaseLayer, location: PathLike, options: SaveModelOptions): ModelSnapshot {
  checkOptions("save", options, ["includeOptimizer"]);
  const { includeOptimizer = true } = options;
  const path = checkEnding(location, ".keras", "tf.savedModel.save writes a SavedModel, and saveWeights only weights.");
  const values = takeValues(model, path, includeOptimizer);
  const config = { ...serialize(model), build_config: buildConfigOf(model) };
  return { ...values, config: formatKerasJson(includeOptimizer ? config : withoutCompileConfigs(config)) };
}
