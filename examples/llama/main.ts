// Continues a text with a Llama-style model: a folder with config.json, tokenizer.json and safetensors files.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { Tokenizer } from "@huggingface/tokenizers";
import { program } from "commander";
import * as tf from "tensorloom";
import { loadLlama } from "./model.ts";

const options = program
  .argument("<folder>", "the model")
  .argument("<prompt>", "the text to continue")
  .option("--tokens <n>", "the most tokens to write", Number, 200)
  .option("--temperature <t>", "above 1, unlikely tokens become likelier", Number, 0.8)
  .option("--top-k <k>", "choose among so many of the likeliest tokens", Number, 40)
  .option("--top-p <p>", "and among no more of those than have this probability together", Number, 0.95)
  .option("--int8", "round the weights to 8 bits")
  .parse()
  .opts<{ tokens: number; temperature: number; topK: number; topP: number; int8?: boolean }>();
const [folder, prompt] = program.args;
if (!(options.temperature > 0))
  program.error("error: the temperature must be above 0. --top-k 1 always takes the likeliest token");

const sample = tf.function((logits: tf.Tensor<"float32">) => {
  const { values, indices } = tf.topK(tf.divide(logits, options.temperature), Math.min(options.topK, logits.size));
  const likelier = tf.cumsum(tf.nn.softmax(values), { exclusive: true });
  const allowed = tf.where(tf.lessEqual(likelier, options.topP), values, -Infinity);
  return tf.gather(indices, tf.random.categorical(tf.expandDims(allowed, 0), 1));
});

const tokenizer = new Tokenizer(JSON.parse(readFileSync(join(folder, "tokenizer.json"), "utf8")), {});
const { ids } = tokenizer.encode(prompt);
if (ids.length === 0) program.error("error: the prompt is empty");
const model = await loadLlama(folder, { context: ids.length + options.tokens, int8: options.int8 });

let [unread, shown] = [[...ids], ""];
for (let i = 0; i < options.tokens; i++) {
  unread = [sample(model.read(unread)).item()];
  if (model.endIds.includes(unread[0])) break;
  ids.push(...unread);
  // A character may take several tokens, and shows as U+FFFD until it is whole.
  const text = tokenizer
    .decode(ids, { skip_special_tokens: true, clean_up_tokenization_spaces: false })
    .replace(/\uFFFD+$/, "");
  process.stdout.write(text.slice(shown.length));
  shown = text;
}
console.log();
