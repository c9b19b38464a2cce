// One loaded version of a model.

import { create } from "@bufbuild/protobuf";
import { type SignatureDef, SignatureDefSchema } from "../formats/protos/saved_model_pb.ts";
import {
  type ModelSpec,
  ModelSpecSchema,
  type SignatureDefMap,
  SignatureDefMapSchema,
} from "../formats/protos/serving_pb.ts";
import { dtypeToProto, shapeToProto } from "../formats/tensor-proto.ts";
import { openModel } from "../models/load.ts";
import { GraphModel, type ModelSignature } from "../models/model.ts";
import { DEFAULT_SIGNATURE, defaultSignatureName, type ModelSource } from "../models/source.ts";
import type { Settings } from "./options.ts";
import { Scheduler } from "./scheduler.ts";
import { modelPathOf } from "./storage.ts";

export const METHOD_PREFIX = "tensorflow/serving/";

export interface ServedSignature extends ModelSignature {
  readonly name: string;
  /** The inputs that have no default value. */
  readonly required: readonly string[];
}

/** What a SavedModel would have stored, for a model of another format. */
function signatureDefOf({ inputs, outputs }: ModelSignature): SignatureDef {
  const infosOf = (specs: ModelSignature["inputs"]) =>
    Object.fromEntries(
      Object.entries(specs).map(([name, { dtype, shape }]) => {
        const encoding = { case: "name", value: name } as const;
        return [name, { encoding, dtype: dtypeToProto(dtype), tensorShape: shapeToProto(shape) }];
      }),
    );
  const methodName = `${METHOD_PREFIX}predict`;
  return create(SignatureDefSchema, { inputs: infosOf(inputs), outputs: infosOf(outputs), methodName });
}

export class Servable {
  readonly name: string;
  readonly version: bigint;
  readonly model: GraphModel;
  readonly scheduler: Scheduler;
  readonly metadata: SignatureDefMap;
  readonly maxRequestBytes: number;
  readonly #signatures = new Map<string, ServedSignature>();

  private constructor(name: string, version: bigint, source: ModelSource, model: GraphModel, settings: Settings) {
    this.name = name;
    this.version = version;
    this.model = model;
    this.scheduler = new Scheduler(model, settings.batching);
    this.maxRequestBytes = settings.maxRequestBytes;
    const signatures = Object.entries(model.signatures);
    const signatureDef =
      source.signatureDefs ?? Object.fromEntries(signatures.map(([key, specs]) => [key, signatureDefOf(specs)]));
    this.metadata = create(SignatureDefMapSchema, { signatureDef });
    for (const [key, { inputs }] of source.signatures) {
      const required = [...inputs].flatMap(([input, { defaultValue }]) => (defaultValue ? [] : [input]));
      this.#signatures.set(key, { ...model.signatures[key], name: key, required });
    }
  }

  static async load(name: string, version: bigint, path: string, settings: Settings, signal: AbortSignal) {
    const opened = await openModel(await modelPathOf(path), { tags: settings.tags, signal });
    // TensorFlow Serving checks no shapes, and its own examples feed a vector where the signature has a matrix.
    const source = { ...opened, ignoresShapes: opened.format === "saved_model" };
    const servable = new Servable(name, version, source, await GraphModel.start(source, undefined, signal), settings);
    // `loadModel` leaves an unsupported op to the first call. Here that would replace a version that works.
    const main = servable.signature("");
    if (main) servable.model.check(main.name);
    return servable;
  }

  /** An empty name, or `serving_default`, asks for the signature that `model.run` would choose. */
  signature(name: string): ServedSignature | undefined {
    const named = this.#signatures.get(name);
    if (named || (name !== "" && name !== DEFAULT_SIGNATURE)) return named;
    return this.#signatures.get(defaultSignatureName(this.model.format, [...this.#signatures.keys()]));
  }

  /** How a reply names this version. */
  spec(signatureName = ""): ModelSpec {
    const versionChoice = { case: "version", value: { value: this.version } } as const;
    return create(ModelSpecSchema, { name: this.name, versionChoice, signatureName });
  }
}
