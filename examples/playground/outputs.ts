// Reads a model's results, and puts them into words.

import * as tf from "tensorloom";

const [SHOWN_VALUES, SHOWN_CLASSES] = [12, 5];

export const formatShape = (shape: tf.PartialShape): string =>
  shape ? `[${shape.map((size) => (size < 0 ? "?" : size)).join(", ")}]` : "any shape";

const formatNumber = (value: number): string => String(Number.isInteger(value) ? value : Number(value.toPrecision(4)));

/** The numbers that an output stands for, which differ from its integers if it is quantized. */
export async function numbersOf(output: tf.Tensor, { quantization }: tf.ModelTensorSpec): Promise<number[]> {
  const { scale = 1, zeroPoint = 0 } = quantization ?? {};
  return Array.from((await output.data()) as ArrayLike<number>, (value) => scale * (Number(value) - zeroPoint));
}

const firstOf = (values: readonly string[], count: number): string =>
  values.join(", ") + (count > values.length ? `, and ${(count - values.length).toLocaleString()} more` : "");

/** The first values, and the highest ones if the output may hold a score for each class. */
export async function describeOutput(output: tf.Tensor, spec: tf.ModelTensorSpec): Promise<string[]> {
  if (output.dtype === "string") {
    const texts = (await tf.reshape(output, [-1]).array()) as string[];
    return [
      firstOf(
        texts.slice(0, SHOWN_VALUES).map((text) => JSON.stringify(text.slice(0, 500))),
        texts.length,
      ),
    ];
  }
  const numbers = await numbersOf(output, spec);
  const values = firstOf(numbers.slice(0, SHOWN_VALUES).map(formatNumber), numbers.length) || "No values";
  const isScores = numbers.length > 1 && numbers.length === output.shape.at(-1);
  if (!isScores) return [values];
  const best = [...numbers.keys()].sort((a, b) => numbers[b] - numbers[a]).slice(0, SHOWN_CLASSES);
  return [values, `Highest: ${best.map((i) => `#${i} (${formatNumber(numbers[i])})`).join(", ")}`];
}
