import { expandDims, pad, slice, squeeze } from "../../../api/array/index.ts";
import { RaggedTensor } from "../../../api/ragged/ragged-tensor.ts";
import { lower, ngrams, regexReplace, split, unicodeSplit } from "../../../api/strings/index.ts";
import { invalidArgument } from "../../../core/errors.ts";
import { checkOptions } from "../../../core/options.ts";
import { dimsCompatible, formatShape, indicesUpTo, UNKNOWN } from "../../../core/shape.ts";
import type { Tensor } from "../../../core/tensor.ts";
import { checkChoice } from "../../builtin/checks.ts";
import { checkCount } from "../../names.ts";
import { type KerasConfig, type Schema, settingsOf } from "../../serialization.ts";
import { allArguments } from "../arguments.ts";
import type { NamedLayers } from "../base-layer.ts";
import { withShape } from "../sizes.ts";
import { AdaptableLayer, type Adaptation } from "./adapt.ts";
import { StringLookup, type VocabularyOptions } from "./lookup.ts";

/** The options of `TextVectorization`. */
export interface TextVectorizationOptions extends VocabularyOptions<string> {
  /** `lower_and_strip_punctuation` by default. Both steps know only ASCII. */
  readonly standardize?:
    | "lower_and_strip_punctuation"
    | "lower"
    | "strip_punctuation"
    | ((text: Tensor<"string">) => Tensor<"string">)
    | null;
  /** `whitespace` by default. With `null`, each string is one token. */
  readonly split?:
    | "whitespace"
    | "character"
    | ((text: Tensor<"string">) => RaggedTensor<"string"> | Tensor<"string">)
    | null;
  /** Makes tokens of runs of words: of all lengths up to a number, or of the lengths in a list. */
  readonly ngrams?: number | readonly number[];
  /** In the mode `int`, cuts or pads each row to this length. By default rows are padded to the longest. */
  readonly outputSequenceLength?: number;
}

type Text = Tensor<"string">;

/** What Keras strips: all ASCII punctuation. */
const PUNCTUATION = "[!-/:-@\\[-`{-~]";

/** The options that the lookup inside takes over. */
const FOR_LOOKUP = [
  "maxTokens",
  "vocabulary",
  "vocabularySize",
  "idfWeights",
  "outputMode",
  "padToMaxTokens",
  "encoding",
  "dtype",
];

/** Turns a batch of strings into rows of ids, in which 0 is padding and 1 an unknown token, or into counts of tokens. */
export class TextVectorization extends AdaptableLayer {
  static override readonly className: string = "TextVectorization";
  /** @internal */
  static override readonly schema: Schema = {
    defaults: {
      maxTokens: null,
      standardize: "lower_and_strip_punctuation",
      split: "whitespace",
      ngrams: null,
      outputMode: "int",
      outputSequenceLength: null,
      padToMaxTokens: false,
      vocabulary: undefined,
      vocabularySize: undefined,
      idfWeights: undefined,
      encoding: undefined,
    },
    ignored: ["hasInputVocabulary"],
  };
  readonly #lookup: StringLookup;

  constructor(options: TextVectorizationOptions = {}) {
    super(allArguments(options, { standardize: options.standardize, split: options.split }));
    const settings = settingsOf<TextVectorizationOptions>(this);
    if (typeof settings.standardize !== "function")
      checkChoice(settings.standardize, `${this.name}: standardize`, [
        "lower_and_strip_punctuation",
        "lower",
        "strip_punctuation",
        null,
      ]);
    if (typeof settings.split !== "function")
      checkChoice(settings.split, `${this.name}: split`, ["whitespace", "character", null]);
    for (const width of [settings.ngrams ?? []].flat()) checkCount(width, `${this.name}: ngrams`);
    checkCount(settings.outputSequenceLength ?? 1, `${this.name}: outputSequenceLength`);
    if (settings.outputSequenceLength !== null && settings.outputMode !== "int")
      throw invalidArgument(`${this.name}: outputSequenceLength needs the output mode "int".`);
    const shared = Object.entries(settings).filter(([key]) => FOR_LOOKUP.includes(key));
    this.#lookup = new StringLookup({ ...Object.fromEntries(shared), maskToken: "", name: this.name });
  }

  protected override namedSublayers(): NamedLayers {
    return { _lookup_layer: this.#lookup };
  }

  /** The number of ids, the reserved ones included. */
  vocabularySize(): number {
    this.checkUsable();
    return this.#lookup.vocabularySize();
  }

  /** The token of each id. */
  getVocabulary(options?: { readonly includeSpecialTokens?: boolean }): string[] {
    checkOptions("TextVectorization.getVocabulary", options, ["includeSpecialTokens"]);
    this.checkUsable();
    return this.#lookup.getVocabulary(options);
  }

  /** Replaces the vocabulary. It may start with the reserved tokens, as that of `getVocabulary` does. */
  setVocabulary(vocabulary: readonly string[] | Tensor, options?: { readonly idfWeights?: readonly number[] }): void {
    checkOptions("TextVectorization.setVocabulary", options, ["idfWeights"]);
    this.checkUsable();
    this.#lookup.setVocabulary(vocabulary, options);
  }

  #standardize(text: Text): Text {
    const { standardize } = settingsOf<TextVectorizationOptions>(this);
    if (typeof standardize === "function") return standardize(text);
    const lowered = standardize?.startsWith("lower") ? lower(text) : text;
    return standardize?.endsWith("punctuation") ? regexReplace(lowered, PUNCTUATION, "") : lowered;
  }

  #split(text: Text): RaggedTensor<"string"> | Text {
    const how = settingsOf<TextVectorizationOptions>(this).split;
    if (how === null) return text;
    if (text.rank > 2 || (text.rank === 2 && !dimsCompatible(text.dims[1], 1)))
      throw invalidArgument(
        `the input must have one string for each example, but its shape is ${formatShape(text.dims)}.`,
      );
    const rows = text.rank === 2 ? squeeze(text, { axis: 1 }) : text;
    if (typeof how === "function") return how(rows);
    return how === "whitespace" ? split(rows) : unicodeSplit(rows, "UTF-8");
  }

  #tokenize(input: Tensor): RaggedTensor<"string"> | Text {
    if (input.dtype !== "string") throw invalidArgument(`the input must be string, but is ${input.dtype}.`);
    const words = this.#split(this.#standardize(input as Text));
    const widths = settingsOf<TextVectorizationOptions>(this).ngrams;
    if (widths === null) return words;
    return ngrams(words, typeof widths === "number" ? indicesUpTo(widths + 1).slice(1) : widths);
  }

  /** @internal */
  protected startAdapting(): Adaptation {
    const { update, finish } = this.#lookup.startAdapting();
    return {
      update: (batch) => update(this.#tokenize(batch.rank === 0 ? expandDims(batch, 0) : batch) as Tensor),
      finish,
    };
  }

  protected call(input: Tensor): Tensor {
    const { outputSequenceLength: length, outputMode } = settingsOf<TextVectorizationOptions>(this);
    const ids: Tensor | RaggedTensor = this.#lookup.apply(this.#tokenize(input) as Tensor);
    if (outputMode !== "int") return ids;
    if (ids instanceof RaggedTensor)
      return withShape(ids.toTensor({ shape: [null, length] }), [input.dims[0], length ?? UNKNOWN]);
    if (length === null) return ids;
    const padded = pad(
      ids,
      ids.dims.map((_, axis) => [0, axis === ids.rank - 1 ? length : 0]),
    );
    return withShape(slice(padded, "...", { stop: length }), ids.dims.with(-1, length));
  }

  override getConfig(): KerasConfig {
    const { vocabulary_size: _, ...config } = super.getConfig();
    const { vocabulary = null, idf_weights = null } = this.#lookup.getConfig();
    return { ...config, vocabulary, idf_weights };
  }

  /** @internal */
  override savedExtras(): Readonly<Record<string, Tensor>> {
    return this.#lookup.savedExtras();
  }

  /** @internal */
  override restoreExtras(extras: Readonly<Record<string, Uint8Array | Tensor>>): void {
    this.#lookup.restoreExtras(extras);
  }
}
