import { concat } from "../../api/array/index.ts";
import { gather } from "../../api/indexing/index.ts";
import { cast, notEqual } from "../../api/math/index.ts";
import type { Child } from "../../api/tracking/children.ts";
import { fromValues, type Values } from "../../core/create.ts";
import type { Tensor } from "../../core/tensor.ts";
import { reshape, shapeOf } from "../../ops/compose.ts";
import type { Variable } from "../../ops/state/variable.ts";
import { checkCount } from "../names.ts";
import type { Schema } from "../serialization.ts";
import { allArguments, type WeightSettings, weightSettings } from "./arguments.ts";
import type { LayerOptions } from "./layer.ts";
import { QuantizableLayer } from "./quantizable.ts";

/** The options of `Embedding`. The vectors start as `uniform` by default. */
export interface EmbeddingOptions extends LayerOptions, WeightSettings<"embeddings"> {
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
      this.setWeights(options.weights);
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
  }

  protected call(input: Tensor): Tensor {
    const ids = input.dtype === "int64" ? (input as Tensor<"int64">) : cast(input, "int32");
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
