// What a file format must provide for its models to run. `load.ts` picks the format.

import type { DType } from "../core/dtypes.ts";
import { notFound } from "../core/errors.ts";
import type { PartialShape } from "../core/shape.ts";
import type { HostTensor } from "../core/tensor.ts";
import type { SignatureDef } from "../formats/protos/saved_model_pb.ts";
import type { Graph, Operation, SymbolicTensor } from "../graph/graph.ts";
import type { DownloadProgress } from "../io/progress.ts";
import type { Resources } from "../ops/resources.ts";

/** The kinds of file that `loadModel` opens. A TF.js layers model counts as `keras`. */
export type ModelFormat = "saved_model" | "graph_def" | "tfjs" | "keras" | "tflite";

/** An integer `q` stands for the number `scale * (q - zeroPoint)`. */
export interface Quantization {
  readonly scale: number;
  readonly zeroPoint: number;
}

export interface LoadOptions {
  /** Picks the graph of a SavedModel that has several. By default it is the only one, or the one tagged `serve`. */
  readonly tags?: readonly string[];
  /** The signatures whose weights are read at once; all by default. Others are read when `run` first needs them. */
  readonly signatures?: readonly string[];
  /**
   * Lets the model's ops read files other than its assets, and read and write checkpoints. A function decides for each
   * path, which it gets as the model spelled it. By default they may do none of this.
   */
  readonly allowFiles?: boolean | ((path: string, access: "read" | "write") => boolean);
  /** Called as a model is downloaded from a URL, and once more when it has loaded. */
  readonly onProgress?: (progress: DownloadProgress) => void;
  readonly signal?: AbortSignal;
}

/** An input or an output of a signature. */
export interface Port {
  readonly tensor: SymbolicTensor;
  /** The declared shape, which may be more exact than the inferred one. */
  readonly shape: PartialShape;
  /** What an input is fed when the caller leaves it out. */
  readonly defaultValue?: HostTensor;
  /** A second name, which calls may use. */
  readonly alias?: string;
  readonly quantization?: Quantization;
}

export interface GraphSignature {
  readonly inputs: ReadonlyMap<string, Port>;
  readonly outputs: ReadonlyMap<string, Port>;
  /** Nodes that every call runs for their effects. */
  readonly targets?: readonly Operation[];
}

export interface Parameter {
  readonly name: string;
  readonly dtype: DType;
  readonly shape: PartialShape;
}

/** A model that has been parsed. Its weights may not have been read yet. */
export interface ModelSource {
  readonly format: ModelFormat;
  readonly graph: Graph;
  readonly signatures: ReadonlyMap<string, GraphSignature>;
  /**
   * The signatures as a SavedModel stores them.
   * @internal
   */
  readonly signatureDefs?: Readonly<Record<string, SignatureDef>>;
  readonly resources: Resources;
  /** Leaves it to the ops to refuse an input's shape, whatever the signature declares. */
  readonly ignoresShapes?: boolean;
  /** Values that every run feeds, such as the paths of assets. */
  readonly fixedFeeds?: ReadonlyMap<SymbolicTensor, HostTensor>;
  /** The nodes that run once, before any other and after `prepare`. */
  readonly initializers?: readonly Operation[];
  /** The nodes that set the states of recurrent layers back to zero. */
  readonly resets?: readonly Operation[];
  /** The file's own operators, if the graph's nodes are a translation of them. */
  readonly storedOps?: readonly { readonly type: string; readonly isSupported: boolean }[];
  /** The dtype in which callers give and get a tensor of the graph. By default it is the tensor's own. */
  shownDType?(dtype: DType): DType;
  /** Reads the weights and assets that these nodes still need. Calls never overlap. */
  prepare?(nodes: readonly Operation[], signal?: AbortSignal): Promise<void>;
  /** The weights that these nodes use. By default they are the floating-point constants among them. */
  parameters?(nodes: readonly Operation[]): Promise<Parameter[]>;
}

export const dtypeShownBy = (source: ModelSource, dtype: DType): DType => source.shownDType?.(dtype) ?? dtype;

export const DEFAULT_SIGNATURE = "serving_default";

/** The only signature, or that of a .tflite file's main subgraph, or else `serving_default`. */
export const defaultSignatureName = (format: ModelFormat, names: readonly string[]): string =>
  names.length === 1 || format === "tflite" ? names[0] : DEFAULT_SIGNATURE;

export function signatureOf({ format, signatures }: ModelSource, name?: string): [string, GraphSignature] {
  const names = [...signatures.keys()];
  const chosen = name ?? defaultSignatureName(format, names);
  const signature = signatures.get(chosen);
  if (signature) return [chosen, signature];
  throw notFound(`The model has no signature ${JSON.stringify(chosen)}. It has: ${names.join(", ") || "none"}.`);
}
