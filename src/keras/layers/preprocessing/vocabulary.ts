// The table of the lookup layers. Ids are assigned to the mask token, then to unknown tokens, then to the vocabulary.

import { MutableHashTable } from "../../../api/lookup/index.ts";
import { describeValue, fromValues } from "../../../core/create.ts";
import { EAGER, inContext } from "../../../core/dispatch.ts";
import type { DType } from "../../../core/dtypes.ts";
import { invalidArgument } from "../../../core/errors.ts";
import type { Tensor } from "../../../core/tensor.ts";
import { reshape } from "../../../ops/compose.ts";
import type { Token } from "./token-counts.ts";

export const UNKNOWN_TOKEN = -1;

export interface VocabularyLayout {
  readonly dtype: "string" | "int64";
  readonly maskToken: Token | undefined;
  readonly oovToken: Token;
  /** The tokens of the first ids. */
  readonly reserved: readonly Token[];
  readonly maxTokens: number;
  readonly invert: boolean;
}

/** The values of a tensor, as tokens. */
export const tokensIn = (tensor: Tensor): Token[] => [reshape(tensor, [-1]).arraySync()].flat() as Token[];

export class Vocabulary {
  readonly layout: VocabularyLayout;
  /** The table is mutable, so that earlier traces see a new vocabulary and checkpoints save it. */
  readonly table: MutableHashTable;

  constructor(layout: VocabularyLayout) {
    this.layout = layout;
    this.table = layout.invert
      ? new MutableHashTable<DType, DType>("int64", layout.dtype, layout.oovToken)
      : new MutableHashTable<DType, DType>(layout.dtype, "int64", UNKNOWN_TOKEN);
  }

  get isEmpty(): boolean {
    return this.size === this.layout.reserved.length;
  }

  /** The number of ids. */
  get size(): number {
    return this.layout.reserved.length + Number(inContext(EAGER, () => this.table.size().item()));
  }

  /** The tokens after the reserved ones, in the order of their ids. */
  tokens(): Token[] {
    const { keys, values } = inContext(EAGER, () => this.table.export());
    const [tokens, ids] = inContext(EAGER, () => (this.layout.invert ? [values, keys] : [keys, values]).map(tokensIn));
    const ordered = new Array<Token>(tokens.length);
    for (const [i, id] of ids.entries()) ordered[Number(id) - this.layout.reserved.length] = tokens[i];
    return ordered;
  }

  /** The given tokens without the reserved ones, which they may start with. */
  withoutReserved(given: readonly Token[]): readonly Token[] {
    const { reserved } = this.layout;
    return reserved.every((token, i) => given[i] === token) ? given.slice(reserved.length) : given;
  }

  #check(tokens: readonly Token[]): void {
    const { maskToken, oovToken, reserved, maxTokens, invert } = this.layout;
    const seen = new Set<Token>();
    for (const token of tokens) {
      if (seen.has(token)) throw invalidArgument(`the vocabulary has ${describeValue(token)} more than once.`);
      if (token === maskToken || (invert && token === oovToken))
        throw invalidArgument(`${describeValue(token)} is reserved, and may only be where the vocabulary starts.`);
      seen.add(token);
    }
    if (reserved.length + tokens.length > maxTokens)
      throw invalidArgument(
        `the vocabulary needs ${reserved.length + tokens.length} ids, but maxTokens is ${maxTokens}.`,
      );
  }

  replace(tokens: readonly Token[]): void {
    this.#check(tokens);
    const { dtype, reserved, invert } = this.layout;
    const [words, ids] = [
      fromValues(tokens, dtype),
      fromValues(
        tokens.map((_, i) => reserved.length + i),
        "int64",
      ),
    ];
    inContext(EAGER, () => {
      this.table.remove(this.table.export().keys);
      this.table.insert(invert ? ids : words, invert ? words : ids);
    });
  }
}
