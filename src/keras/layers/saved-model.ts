import { describeValue } from "../../core/create.ts";
import { invalidArgument, notFound, unimplemented } from "../../core/errors.ts";
import type { Tensor } from "../../core/tensor.ts";
import type { Variable } from "../../ops/state/variable.ts";
import type { KerasConfig, Schema } from "../serialization.ts";
import { allArguments } from "./arguments.ts";
import type { NamedLayers } from "./base-layer.ts";
import { type CallOptions, Layer, type LayerOptions } from "./layer.ts";

/** The options of `TFSMLayer`. An endpoint is a function of the loaded object, or else one of its signatures. */
export interface TFSMLayerOptions extends LayerOptions {
  /** By default `serve`, which Keras's `export` writes, or else `serving_default`. */
  readonly callEndpoint?: string;
  /** The endpoint for training, if the model behaves differently then. */
  readonly callTrainingEndpoint?: string;
}

interface Trace {
  readonly variables: readonly Variable[];
}

/** A loaded function with its traces, or one trace alone. */
type Endpoint = ((input: unknown) => unknown) & Partial<Trace> & { readonly concreteFunctions?: readonly Trace[] };

function findEndpoint(model: object, names: readonly string[]): Endpoint {
  const { signatures = {} } = model as { signatures?: object };
  const functions = [...Object.entries(model), ...Object.entries(signatures)].filter(
    ([, value]) => typeof value === "function",
  );
  const [found] = names.flatMap((name) => functions.filter(([key]) => key === name));
  if (found) return found[1];
  const known = [...new Set(functions.map(([key]) => key))].join(", ") || "none";
  throw notFound(`TFSMLayer: the model has no endpoint ${names.join(" or ")}. Its endpoints are: ${known}.`);
}

const variablesOf = (endpoint: Endpoint): Variable[] =>
  (endpoint.concreteFunctions ?? [endpoint]).flatMap(({ variables = [] }) => variables);

/**
 * A loaded SavedModel as a layer, whose variables are the layer's weights and can be trained further. `Out` is what the
 * endpoint gives: a signature gives a record of tensors.
 */
export class TFSMLayer<In = Tensor, Out = Tensor> extends Layer<In, Out> {
  static override readonly className: string = "TFSMLayer";
  /** @internal */
  static override readonly schema: Schema = {
    positional: ["model"],
    defaults: { callEndpoint: undefined, callTrainingEndpoint: undefined },
  };
  protected override readonly autocast: boolean = false;
  /** What `tf.savedModel.load` gave. */
  readonly model: object;
  readonly #inference: Endpoint;
  readonly #training: Endpoint;
  readonly #variables: Variable[];

  constructor(model: object, options: TFSMLayerOptions = {}) {
    super(allArguments(options, { model }));
    if (typeof model !== "object" || model === null || model instanceof Promise)
      throw invalidArgument(
        `TFSMLayer needs the result of await tf.savedModel.load(path), but got ${describeValue(model)}.`,
      );
    const { callEndpoint, callTrainingEndpoint } = options;
    this.model = model;
    this.#inference = findEndpoint(model, callEndpoint ? [callEndpoint] : ["serve", "serving_default"]);
    this.#training = callTrainingEndpoint ? findEndpoint(model, [callTrainingEndpoint]) : this.#inference;
    const variables = [...new Set([this.#inference, this.#training].flatMap(variablesOf))];
    this.#variables = [true, false].flatMap((trainable) => variables.filter((each) => each.trainable === trainable));
    this.freezeNewParts();
  }

  static override fromConfig(config: KerasConfig): never {
    throw unimplemented(
      `A TFSMLayer names a folder, ${describeValue(config.filepath)}, which a Keras file may not open. Load that with tf.savedModel.load.`,
    );
  }

  override getConfig(): never {
    throw unimplemented(
      `${this.name}: a Keras file cannot hold a SavedModel. Use tf.savedModel.save, or save only the weights.`,
    );
  }

  protected override namedSublayers(): NamedLayers {
    return {};
  }

  /** @internal */
  override heldVariables(): Variable[] {
    return this.#variables;
  }

  protected call(input: In, { training }: CallOptions<In>): Out {
    return (training && this.trainable ? this.#training : this.#inference)(input) as Out;
  }
}
