// Counts tokens for `adapt`, and ranks them as Keras does.

import { encodeText } from "../../../core/text.ts";

/** Integers are held as bigints, so that none loses digits. */
export type Token = string | bigint;

export interface Ranked {
  readonly tokens: readonly Token[];
  /** The inverse document frequency of each. */
  readonly idfWeights: readonly number[];
}

/** Sorts text by its UTF-8 bytes. JavaScript's own order differs beyond U+FFFF. */
function sortKey(token: Token): Token {
  return typeof token === "bigint"
    ? token
    : Array.from(encodeText(token), (byte) => String.fromCharCode(byte)).join("");
}

export class TokenCounts {
  readonly #counts = new Map<Token, { uses: number; documents: number; lastDocument: number }>();
  #documents = 0;

  addDocument(tokens: Iterable<Token>): void {
    const document = ++this.#documents;
    for (const token of tokens) {
      const counts = this.#counts.get(token) ?? { uses: 0, documents: 0, lastDocument: 0 };
      if (counts.lastDocument !== document) counts.documents++;
      counts.uses++;
      counts.lastDocument = document;
      this.#counts.set(token, counts);
    }
  }

  /** The commonest tokens first, and equally common ones in falling order. */
  ranked(most: number, excluded: readonly (Token | undefined)[]): Ranked {
    const entries = [...this.#counts]
      .filter(([token]) => !excluded.includes(token))
      .map(([token, counts]) => ({ token, key: sortKey(token), ...counts }))
      .sort((a, b) => b.uses - a.uses || (a.key < b.key ? 1 : -1))
      .slice(0, most);
    return {
      tokens: entries.map(({ token }) => token),
      idfWeights: entries.map(({ documents }) => Math.log(1 + this.#documents / (1 + documents))),
    };
  }
}
