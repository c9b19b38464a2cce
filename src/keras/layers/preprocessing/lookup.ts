import { assert } from "../../../api/debugging/index.ts";
import { booleanMask, where } from "../../../api/indexing/index.ts";
import { cast, equal, floorMod, logicalNot, notEqual } from "../../../api/math/index.ts";
import { RaggedTensor } from "../../../api/ragged/ragged-tensor.ts";
import { reduceAll } from "../../../api/reduction/index.ts";
import type { Child } from "../../../api/tracking/children.ts";
import { describeValue, fromValues, type Values } from "../../../core/create.ts";
import { EAGER, inContext } from "../../../core/dispatch.ts";
import { failedPrecondition, invalidArgument } from "../../../core/errors.ts";
import { checkOptions } from "../../../core/options.ts";
import { Tensor } from "../../../core/tensor.ts";
import { decodeText } from "../../../core/text.ts";
import { splitLines, toUtf8 } from "../../../formats/lines.ts";
import { add, mul, reshape } from "../../../ops/compose.ts";
import { Variable } from "../../../ops/state/variable.ts";
import { checkChoice } from "../../builtin/checks.ts";
import { checkCount } from "../../names.ts";
import { type KerasConfig, numberIfExact, type Schema, settingsOf, toJson } from "../../serialization.ts";
import { allArguments } from "../arguments.ts";
import type { LayerOptions } from "../layer.ts";
import { withShape } from "../sizes.ts";
import { AdaptableLayer, type Adaptation } from "./adapt.ts";
import { encode, hashBuckets, OUTPUT_MODES, type OutputMode, type Salt, toTokens } from "./encoding.ts";
import { type Token, TokenCounts } from "./token-counts.ts";
import { tokensIn, UNKNOWN_TOKEN, Vocabulary } from "./vocabulary.ts";

/** The options of every layer with a vocabulary of `T`. */
export interface VocabularyOptions<T> extends LayerOptions {
  /** The largest vocabulary size, including reserved ids. `adapt` keeps the most frequent tokens. */
  readonly maxTokens?: number;
  /** The tokens, if they are not to come from `adapt`. */
  readonly vocabulary?: readonly T[] | Tensor;
  /** `int` by default. `tf_idf` is `count`, times each token's weight. */
  readonly outputMode?: OutputMode | "tf_idf";
  /** For `tf_idf`, a weight for each token of `vocabulary`. */
  readonly idfWeights?: readonly number[];
  /** Gives vectors of size `maxTokens`, however many tokens there are. */
  readonly padToMaxTokens?: boolean;
}

/** The options of `StringLookup` and `IntegerLookup`. */
export interface LookupOptions<T> extends VocabularyOptions<T> {
  /** The number of ids that unknown tokens share; 1 by default. With 0, an unknown token is an error. */
  readonly numOovIndices?: number;
  /** A token for padding. It gets the id 0 in the mode `int`, and is ignored in the others. */
  readonly maskToken?: T;
  /** What `invert` gives for an unknown id: `[UNK]` or -1 by default. */
  readonly oovToken?: T;
  /** Goes from ids to tokens. */
  readonly invert?: boolean;
  /** Changes the hash that spreads unknown tokens over their ids. */
  readonly salt?: Salt;
}

/** The options, with the extra keys in files. The size lets a model be built before its vocabulary is read. */
type Settings = LookupOptions<string | number | bigint> & {
  readonly vocabularySize?: number;
  readonly oovMethod?: string;
  readonly encoding?: string;
};

/** Turns tokens of type `T` into int64 ids by a vocabulary, or into vectors of those. */
abstract class Lookup<T extends string | number | bigint> extends AdaptableLayer {
  /** @internal */
  static override readonly schema: Schema = {
    defaults: {
      maxTokens: null,
      numOovIndices: 1,
      maskToken: null,
      vocabulary: undefined,
      vocabularySize: undefined,
      idfWeights: undefined,
      invert: false,
      outputMode: "int",
      padToMaxTokens: false,
      salt: undefined,
      oovMethod: undefined,
    },
    ignored: ["hasInputVocabulary", "vocabularyDtype"],
  };
  readonly outputMode: OutputMode | "tf_idf";
  readonly #vocabulary: Vocabulary;
  /** A weight for each id, in the mode `tf_idf`. */
  readonly #idfWeights: Variable | undefined;

  /** @internal */
  constructor(dtype: "string" | "int64", options: LookupOptions<T>) {
    super(allArguments(options));
    const { outputMode, maxTokens, numOovIndices, invert, padToMaxTokens, maskToken, oovToken } =
      settingsOf<Settings>(this);
    this.outputMode = checkChoice(outputMode, `${this.name}: outputMode`, [...OUTPUT_MODES, "tf_idf"]);
    if (invert && outputMode !== "int") throw invalidArgument(`${this.name}: invert needs the output mode "int".`);
    if (padToMaxTokens || maxTokens !== null) checkCount(maxTokens, `${this.name}: maxTokens`, 2);
    const [mask, oov] = [maskToken, oovToken].map((token) =>
      token === null ? undefined : tokensIn(fromValues(token, dtype))[0],
    );
    const unknown = new Array<Token>(checkCount(numOovIndices, `${this.name}: numOovIndices`, 0)).fill(oov as Token);
    const reserved = mask !== undefined && outputMode === "int" ? [mask, ...unknown] : unknown;
    this.#vocabulary = new Vocabulary({
      dtype,
      maskToken: mask,
      oovToken: oov as Token,
      reserved,
      maxTokens: maxTokens ?? Infinity,
      invert,
    });
    if (outputMode === "tf_idf")
      this.#idfWeights = new Variable(fromValues([], this.dtype), {
        name: `${this.name}/idf_weights`,
        trainable: false,
        shape: [null],
      });
    if (options.vocabulary) this.setVocabulary(options.vocabulary, { idfWeights: options.idfWeights });
  }

  /** The number of ids, the reserved ones included. */
  vocabularySize(): number {
    this.checkUsable();
    return this.#vocabulary.size;
  }

  /** The token of each id. An integer beyond 2^53 is a bigint. */
  getVocabulary(options: { readonly includeSpecialTokens?: boolean } = {}): T[] {
    const { includeSpecialTokens = true } = checkOptions("Lookup.getVocabulary", options, ["includeSpecialTokens"]);
    this.checkUsable();
    const tokens = [...(includeSpecialTokens ? this.#vocabulary.layout.reserved : []), ...this.#vocabulary.tokens()];
    return tokens.map((token) => (typeof token === "bigint" ? numberIfExact(token) : token)) as T[];
  }

  /** Replaces the vocabulary. It may start with the reserved tokens, as that of `getVocabulary` does. */
  setVocabulary(vocabulary: readonly T[] | Tensor, options: { readonly idfWeights?: readonly number[] } = {}): void {
    const { idfWeights } = checkOptions("Lookup.setVocabulary", options, ["idfWeights"]);
    if (!(vocabulary instanceof Tensor) && !Array.isArray(vocabulary))
      throw invalidArgument(
        `${this.name}: a vocabulary must be an array or a tensor, but is ${describeValue(vocabulary)}.`,
      );
    const { dtype } = this.#vocabulary.layout;
    const given = tokensIn(vocabulary instanceof Tensor ? cast(vocabulary, dtype) : fromValues(vocabulary, dtype));
    if (this.#idfWeights ? !idfWeights || idfWeights.length < given.length : idfWeights)
      throw invalidArgument(
        `${this.name}: idfWeights must have a weight for each token in the mode "tf_idf", and only then.`,
      );
    this.#replace(this.#vocabulary.withoutReserved(given), idfWeights?.slice(0, given.length) ?? []);
  }

  /** Reserved ids that `weights` lacks get the mean weight. */
  #replace(tokens: readonly Token[], weights: readonly number[]): void {
    this.#vocabulary.replace(tokens);
    if (!this.#idfWeights) return;
    const mean = weights.reduce((sum, weight) => sum + weight, 0) / Math.max(weights.length, 1);
    const all = [...new Array<number>(this.#vocabulary.size - weights.length).fill(mean), ...weights];
    const length = settingsOf<Settings>(this).padToMaxTokens ? this.#depth() : all.length;
    inContext(EAGER, () => this.#idfWeights?.assign(Array.from({ length }, (_, id) => all[id] ?? 0)));
  }

  /** @internal */
  startAdapting(): Adaptation {
    const { dtype, maskToken, oovToken, reserved, maxTokens } = this.#vocabulary.layout;
    const counts = new TokenCounts();
    return {
      update(batch: Tensor | RaggedTensor) {
        const tokens = batch instanceof RaggedTensor ? batch : cast(batch, dtype);
        for (const document of [tokens.arraySync()].flat()) counts.addDocument([document as Token[]].flat(3));
      },
      finish: () => {
        const { tokens, idfWeights } = counts.ranked(Math.max(maxTokens - reserved.length, 0), [maskToken, oovToken]);
        this.#replace(tokens, idfWeights);
      },
    };
  }

  #depth(): number {
    const { padToMaxTokens, maxTokens, vocabularySize = 0 } = settingsOf<Settings>(this);
    if (padToMaxTokens) return maxTokens;
    if (!this.#vocabulary.isEmpty) return this.#vocabulary.size;
    if (vocabularySize > this.#vocabulary.size) return vocabularySize;
    throw failedPrecondition(`the output mode "${this.outputMode}" needs a vocabulary. Call adapt first, or give one.`);
  }

  #withUnknown(tokens: Tensor, found: Tensor): Tensor {
    const { numOovIndices: count, salt, oovMethod } = settingsOf<Settings>(this);
    const isKnown = notEqual(found, UNKNOWN_TOKEN);
    const first = this.#vocabulary.layout.reserved.length - count;
    if (count === 1) return where(isKnown, found, first);
    if (count === 0) {
      assert(reduceAll(isKnown), [
        "With numOovIndices 0, every token must be in the vocabulary. These are not:",
        booleanMask(reshape(tokens, [-1]), reshape(logicalNot(isKnown), [-1]) as Tensor<"bool">),
      ]);
      return found;
    }
    const isHashed = tokens.dtype === "string" || oovMethod === "farmhash";
    return where(isKnown, found, add(isHashed ? hashBuckets(tokens, count, salt) : floorMod(tokens, count), first));
  }

  /** The id of each token, or with `invert` the token of each id. */
  #find(input: Tensor): Tensor {
    const { table, layout } = this.#vocabulary;
    if ((input.dtype === "string") !== (table.keyDType === "string"))
      throw invalidArgument(`the input must be ${table.keyDType}, but is ${input.dtype}.`);
    const keys = cast(input, table.keyDType);
    const found = withShape(table.lookup(keys), keys.dims);
    if (layout.maskToken === undefined) return layout.invert ? found : this.#withUnknown(keys, found);
    if (layout.invert) return where(equal(keys, 0), layout.maskToken, found);
    const isMask = equal(keys, layout.maskToken);
    const ids = this.#withUnknown(keys, where(isMask, 0, found));
    return this.outputMode === "int" ? ids : where(isMask, -1, ids);
  }

  protected override convertValues(values: Values): Tensor {
    return toTokens(values);
  }

  protected call(input: Tensor): Tensor {
    const found =
      input instanceof RaggedTensor ? input.withFlatValues(this.#find(input.flatValues)) : this.#find(input);
    if (this.outputMode === "int") return found as Tensor;
    const [ids, depth] = [found instanceof RaggedTensor ? found.toTensor({ defaultValue: -1 }) : found, this.#depth()];
    if (!this.#idfWeights) return encode(ids, this.outputMode as OutputMode, depth, "int64");
    return mul(encode(ids, "count", depth, this.dtype), reshape(this.#idfWeights, [depth]));
  }

  /** The vocabulary goes in the config, since Keras's text file cannot hold a token with a line break. */
  override getConfig(): KerasConfig {
    const { vocabulary: _tokens, idf_weights: _weights, vocabulary_size: _size, ...config } = super.getConfig();
    if (this.#vocabulary.isEmpty) return config;
    const vocabulary = this.getVocabulary();
    const weights = this.#idfWeights && (toJson(this.#idfWeights) as number[]).slice(0, vocabulary.length);
    return { ...config, vocabulary, idf_weights: weights ?? null };
  }

  /** @internal */
  override savedExtras(): Readonly<Record<string, Tensor>> {
    return this.#idfWeights ? { idf_weights: this.#idfWeights.read() } : {};
  }

  /** @internal */
  override restoreExtras({
    idf_weights: weights,
    "vocabulary.txt": file,
  }: Readonly<Record<string, Uint8Array | Tensor>>): void {
    const idfWeights = weights instanceof Tensor && this.#idfWeights ? (weights.arraySync() as number[]) : undefined;
    if (!(file instanceof Uint8Array)) return;
    const lines = splitLines(decodeText(toUtf8(file)));
    while (lines.at(-1) === "") lines.pop();
    this.setVocabulary((this.#vocabulary.layout.dtype === "string" ? lines : lines.map(BigInt)) as T[], { idfWeights });
  }

  /** @internal */
  override trackedChildren(): Iterable<Child> {
    return [...super.trackedChildren(), ["lookup_table", this.#vocabulary.table], ["idf_weights", this.#idfWeights]];
  }
}

/** Turns strings into ids by a vocabulary. */
export class StringLookup extends Lookup<string> {
  static override readonly className: string = "StringLookup";
  /** @internal */
  static override readonly schema: Schema = { defaults: { oovToken: "[UNK]", encoding: undefined } };

  constructor(options: LookupOptions<string> = {}) {
    super("string", options);
    checkChoice(settingsOf<Settings>(this).encoding ?? "utf-8", "StringLookup: encoding", ["utf-8", "utf8", "UTF-8"]);
  }
}

/** Turns integers, however far apart, into consecutive ids by a vocabulary. */
export class IntegerLookup extends Lookup<number | bigint> {
  static override readonly className: string = "IntegerLookup";
  /** @internal */
  static override readonly schema: Schema = { defaults: { oovToken: -1 } };

  constructor(options: LookupOptions<number | bigint> = {}) {
    super("int64", options);
  }
}
