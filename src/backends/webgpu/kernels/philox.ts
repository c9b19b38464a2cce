// Random bits. A thread makes one block of four words.

import { PHILOX_KEY_STEPS, PHILOX_MULTIPLIERS, PHILOX_ROUNDS } from "../../../compiler/philox.ts";
import type { Value } from "../../../compiler/value.ts";
import { type Dispatch, Shader } from "./shader.ts";

export function philoxLaunches(value: Value): Dispatch[] {
  const [key, counter] = value.sources;
  const [first, second] = PHILOX_MULTIPLIERS;
  const shader = new Shader(value);
  const body = `
    var key = vec2u(${shader.loadWord(key, "0")}, ${shader.loadWord(key, "1")});
    var words = ${shader.loadQuad(counter, "0")};
    var carry = item;
    for (var i = 0; i < 4; i++) {
      words[i] += carry;
      carry = u32(words[i] < carry);
    }
    for (var i = 0; i < ${PHILOX_ROUNDS}; i++) {
      words = vec4u(
        multiplyHigh(${second}u, words.z) ^ words.y ^ key.x, ${second}u * words.z,
        multiplyHigh(${first}u, words.x) ^ words.w ^ key.y, ${first}u * words.x,
      );
      key += vec2u(${PHILOX_KEY_STEPS.join(", ")});
    }
    ${shader.storeQuad("4 * item", "words")}`;
  return shader.forEach(`philox ${value.size}`, value.shape[0], body);
}
