export const [PROMPT_LENGTH, DECODED, REPEATS] = [512, 128, 3];

/** Tokens a second, for each repeat. */
export interface Rates {
  readonly prompt: readonly number[];
  readonly decoding: readonly number[];
}
