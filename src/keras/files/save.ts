// Writes `.keras` and `.weights.h5` files.

import { isHalf } from "../../core/dtypes.ts";
import { failedPrecondition, invalidArgument } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import type { HostTensor, Tensor } from "../../core/tensor.ts";
import { encodeText } from "../../core/text.ts";
import { encodeHdf5 } from "../../formats/hdf5.ts";
import { zip } from "../../formats/zip.ts";
import { type PathLike, toPath, writeFile } from "../../io/files.ts";
import { baseName } from "../../io/paths.ts";
import { Cast } from "../../ops/math/cast.ts";
import type { SaveModelOptions } from "../base-model.ts";
import { buildConfigOf } from "../configs/building.ts";
import { formatKerasJson } from "../configs/json.ts";
import type { BaseLayer } from "../layers/base-layer.ts";
import type { Model } from "../model.ts";
import { serialize } from "../serialization.ts";
import { ARCHIVE } from "./open.ts";
import { below, OPTIMIZER_PATH, pathsOf } from "./paths.ts";

/** The version whose files these follow. */
const KERAS_VERSION = "3.15.0";

/** A model's state at one moment. Tensors never change, so training may go on while it is written. */
interface Snapshot {
  readonly tensors: Map<string, Tensor>;
  readonly groups: string[];
  readonly assets: Map<string, Uint8Array>;
}

/** Keras casts each value to its variable's dtype, so those that HDF5 has no plain type for are widened. */
const storable = (x: Tensor): Tensor =>
  isHalf(x.dtype) || x.dtype === "bool" ? Cast({ x }, { DstT: "float32" }) : x.operand();

function takeSnapshot(model: BaseLayer, includeOptimizer: boolean): Snapshot {
  if (!model.built)
    throw failedPrecondition(`${model.name} cannot be saved until it has been called or given an input shape.`);
  model.refuseUnreachable();
  const snapshot: Snapshot = { tensors: new Map(), groups: [], assets: new Map() };
  const store = (path: string, values: object): void => {
    snapshot.groups.push(below(path, "vars"));
    for (const [name, value] of Object.entries(values)) {
      if (value instanceof Uint8Array) snapshot.assets.set(ARCHIVE.assets + below(path, name), value);
      else snapshot.tensors.set(below(path, `vars/${name}`), storable(value));
    }
  };
  for (const [layer, [path]] of pathsOf(model)) store(path, { ...layer.savedVariables(), ...layer.savedExtras() });
  const state = includeOptimizer ? ((model as Model).optimizer?.variables ?? []) : [];
  if (state.length > 0) store(OPTIMIZER_PATH, state);
  return snapshot;
}

async function encodeWeights({ tensors, groups }: Snapshot): Promise<Uint8Array> {
  const values = new Map<string, HostTensor>();
  for (const [name, tensor] of tensors) values.set(name, await tensor.settled());
  return encodeHdf5(values, groups);
}

function checkEnding(location: PathLike, ending: string, advice: string): string {
  const path = toPath(location);
  if (baseName(path).endsWith(ending)) return path;
  throw invalidArgument(`The name of ${path} must end in ${ending}, as Keras requires. ${advice}`);
}

export async function saveWeights(model: BaseLayer, location: PathLike): Promise<void> {
  const path = checkEnding(location, ".weights.h5", "model.save writes a whole model.");
  await writeFile(path, await encodeWeights(takeSnapshot(model, true)));
}

export async function saveModel(model: BaseLayer, location: PathLike, options: SaveModelOptions): Promise<void> {
  checkOptions("save", options, ["includeOptimizer"]);
  const { includeOptimizer = true } = options;
  const path = checkEnding(location, ".keras", "tf.savedModel.save writes a SavedModel, and saveWeights only weights.");
  const snapshot = takeSnapshot(model, includeOptimizer);
  const config = formatKerasJson({
    ...serialize(model),
    build_config: buildConfigOf(model),
    compile_config: includeOptimizer ? (model as Model).getCompileConfig() : undefined,
  });
  const metadata = {
    keras_version: KERAS_VERSION,
    date_saved: new Date().toISOString().slice(0, 19).replace("T", "@"),
  };
  const files = new Map([
    [ARCHIVE.metadata, encodeText(JSON.stringify(metadata))],
    [ARCHIVE.config, encodeText(config)],
    [ARCHIVE.weights, await encodeWeights(snapshot)],
    ...snapshot.assets,
  ]);
  await writeFile(path, await zip(files, false));
}
