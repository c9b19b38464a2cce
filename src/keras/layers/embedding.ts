import { concat } from "../../api/array/index.ts";
import { gather } from "../../api/indexing/index.ts";
import { cast, matmul, notEqual, tanh } from "../../api/math/index.ts";
import type { Child } from "../../api/tracking/children.ts";
import { fromValues, type Values } from "../../core/create.ts";
import type { FloatDType } from "../../core/dtypes.ts";
import type { Tensor } from "../../core/tensor.ts";
import { add, div, mul, reshape, shapeOf } from "../../ops/compose.ts";
import type { Variable } from "../../ops/state/variable.ts";
import type { KerasTensor } from "../input.ts";
import { setMask } from "../masks.ts";
import { checkCount } from "../names.ts";
import type { Schema } from "../serialization.ts";
import { settingsOf } from "../serialization.ts";
import type { Given, SymbolicOptions } from "../structures.ts";
import { allArguments, type WeightSettings, weightSettings } from "./arguments.ts";
import type { CallOptions, LayerOptions } from "./layer.ts";
import { LORA_DEFAULTS, type LoraLayerOptions } from "./lora.ts";
import { QuantizableLayer } from "./quantizable.ts";

/** The options of `Embedding`. The vectors start as `uniform` by default. */
export interface EmbeddingOptions extends LayerOptions, LoraLayerOptions, WeightSettings<"embeddings"> {
  /** Whether the id 0 is padding, which later layers then skip. False by default. */
  readonly maskZero?: boolean;
  /** Vectors to start from, as `setWeights` takes them: one matrix, in an array. */
  readonly weights?: readonly [Tensor | Values];
}

/** Looks up a vector of size `outputDim` for each id below `inputDim`. The gradient comes as `IndexedSlices`. */
export class Embedding extends QuantizableLayer {
  static override readonly className: string = "Embedding";
  /** @internal */
  static override readonly schema: Schema = {
    positional: ["inputDim", "outputDim"],
    defaults: {
      embeddingsInitializer: "uniform",
      embeddingsRegularizer: undefined,
      embeddingsConstraint: undefined,
      maskZero: false,
      ...LORA_DEFAULTS,
    },
    ignored: ["inputLength"],
  };
  protected override readonly autocast: boolean = false;
  readonly inputDim: number;
  readonly outputDim: number;
  readonly maskZero: boolean;
  /** It exists once the layer is built. */
  embeddings!: Variable;

  constructor(inputDim: number, outputDim: number, options: EmbeddingOptions = {}) {
    super(allArguments(options, { inputDim, outputDim, weights: undefined }));
    this.inputDim = checkCount(inputDim, "Embedding: inputDim");
    this.outputDim = checkCount(outputDim, "Embedding: outputDim");
    this.maskZero = options.maskZero ?? false;
    if (options.weights) {
      this.ensureBuilt([]);
      this.setWeights([...options.weights, ...this.getWeights().slice(1)]);
    }
  }

  protected override convertValues(values: Values): Tensor {
    return fromValues(values, "int32");
  }

  protected override build(): void {
    this.embeddings = this.addMainWeight(
      { ...weightSettings(this, "embeddings"), shape: [this.inputDim, this.outputDim] },
      { input: "", weight: "ab", output: "a", scaleShape: [this.inputDim] },
    );
    this.addPlannedLora();
  }

  protected call(input: Tensor): Tensor {
    const ids = input.dtype === "int64" ? (input as Tensor<"int64">) : cast(input, "int32");
    const { lora, dtype } = this;
    const rows = this.#rowsAt(ids);
    return cast(
      lora
        ? add(
            rows,
            lora.product(dtype, (thin) => gather(thin, ids)),
          )
        : rows,
      this.computeDtype,
    );
  }

  #rowsAt(ids: Tensor<"int32" | "int64">): Tensor {
    if (!this.quantized) return gather(this.embeddings, ids);
    const rows = this.quantized.rowsAt(reshape(ids, [-1]) as typeof ids);
    return reshape(rows, concat([shapeOf(ids), fromValues([this.outputDim], "int32")], 0));
  }

  override computeMask(input: Tensor): Tensor | undefined {
    return this.maskZero ? notEqual(input, 0) : undefined;
  }

  /** @internal */
  override trackedChildren(): Iterable<Child> {
    return [["_embeddings", this.embeddings], ...super.trackedChildren()];
  }
}

export interface ReversibleEmbeddingOptions extends EmbeddingOptions {
  /** Whether the reverse direction uses the same matrix. True by default. */
  readonly tieWeights?: boolean;
  /** The dtype in which the logits are computed. */
  readonly reverseDtype?: FloatDType | null;
  /** Keeps the logits within this bound, by a hyperbolic tangent. */
  readonly logitSoftCap?: number | null;
}

/** An embedding that, with the call option `reverse`, also projects vectors back to a logit for each id. */
export class ReversibleEmbedding extends Embedding {
  static override readonly className: string = "ReversibleEmbedding";
  /** @internal */
  static override readonly schema: Schema = { defaults: { tieWeights: true, reverseDtype: null, logitSoftCap: null } };
  reverseEmbeddings: Variable | undefined;

  constructor(inputDim: number, outputDim: number, { weights, ...options }: ReversibleEmbeddingOptions = {}) {
    super(inputDim, outputDim, options);
    this.supportsMasking = false;
    if (weights) {
      this.ensureBuilt([]);
      this.setWeights(weights);
    }
  }

  /** @internal */
  protected override get callOptions(): readonly string[] {
    return ["reverse"];
  }

  /** @internal Keras keeps further scales for the reverse direction, so this layer stays in floats. */
  override get canQuantize(): boolean {
    return false;
  }

  protected override build(): void {
    super.build();
    const { initializer } = weightSettings(this, "embeddings");
    if (!settingsOf<ReversibleEmbeddingOptions>(this).tieWeights)
      this.reverseEmbeddings = this.addWeight({
        name: "reverse_embeddings",
        shape: [this.outputDim, this.inputDim],
        initializer,
      });
  }

  override apply(input: Given<Tensor>, options?: CallOptions & { readonly reverse?: boolean }): Tensor;
  override apply(
    input: KerasTensor,
    options?: SymbolicOptions<CallOptions> & { readonly reverse?: boolean },
  ): KerasTensor;
  override apply(input: unknown, options: { readonly reverse?: boolean } = {}): unknown {
    return super.apply(
      (options.reverse && Array.isArray(input) ? fromValues(input, this.dtype) : input) as Tensor,
      options as CallOptions,
    );
  }

  protected override call(input: Tensor, options: CallOptions & { readonly reverse?: boolean } = {}): Tensor {
    if (!options.reverse) return setMask(super.call(input), this.computeMask(input));
    const { reverseDtype, logitSoftCap: cap } = settingsOf<ReversibleEmbeddingOptions>(this);
    const [x, kernel] = [input, this.reverseEmbeddings ?? this.adapted(this.dtype)].map((each) =>
      cast(each, reverseDtype ?? this.dtype),
    );
    const logits = matmul(x, kernel, { transposeB: !this.reverseEmbeddings });
    return cap === null ? logits : mul(tanh(div(logits, cap)), cap);
  }
}
