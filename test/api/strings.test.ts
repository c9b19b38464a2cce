import fc from "fast-check";
import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectStatus } from "../support/expect.ts";
import { testEveryMode } from "../support/modes.ts";

const { strings } = tf;
const ragged = tf.RaggedTensor.fromRowSplits(tf.tensor([" Ab", "c d", "é"]), [0, 2, 2, 3]);

test("elementwise functions pass their options on", () => {
  expect(strings.length(["é"], { unit: "UTF8_CHAR" }).arraySync()).toEqual([1]);
  expect(strings.lower("ÉA").item()).toBe("Éa");
  expect(strings.upper("éa", { encoding: "utf-8" }).item()).toBe("ÉA");
  expect(strings.substr("hello", [0, -2], [2, 5]).arraySync()).toEqual(["he", "lo"]);
  expect(strings.regexFullMatch(["ab", "abc"], "a.").arraySync()).toEqual([true, false]);
  expect(strings.regexReplace("aa", "(a)", "<\\1>", { replaceGlobal: false }).item()).toBe("<a>a");
  expect(strings.toNumber(["9007199254740993"], { outType: "int64" }).arraySync()).toEqual([9007199254740993n]);
  expect(strings.asString([0.125, 2.5], { precision: 2, width: 5, fill: "0" }).arraySync()).toEqual(["00.12", "02.50"]);
  expect(strings.encodeBase64("a", { pad: true }).item()).toBe("YQ==");
  expect(strings.unicodeScript([65, 0x416]).arraySync()).toEqual([25, 8]);
  expect(strings.unicodeTranscode(Uint8Array.of(0xe9), "latin1", "UTF-8").item()).toBe("é");
  expect(strings.unicodeTranscode(Uint8Array.of(0x80), "windows-1252", "UTF-8").item()).toBe("€");
  expect(strings.unicodeTranscode(Uint8Array.of(0x82, 0xa0, 0x62), "shift_jis", "UTF-8").item()).toBe("あb");
});

test("buckets are those in TensorFlow's documentation", () => {
  const words = ["Hello", "TensorFlow", "2.x"];

  expect(strings.toHashBucket(words, 3).arraySync()).toEqual([2n, 0n, 1n]);
  expect(strings.toHashBucketFast(words, 3).arraySync()).toEqual([0n, 2n, 2n]);
  expect(strings.toHashBucketStrong(["Hello", "TF"], 3, [1, 2]).arraySync()).toEqual([2n, 0n]);
});

test("a ragged input keeps its rows", () => {
  expect(strings.strip(ragged).arraySync()).toEqual([["Ab", "c d"], [], ["é"]]);
});

test("base64 gives any bytes back, and agrees with Node's", async () => {
  const property = fc.asyncProperty(fc.uint8Array({ maxLength: 10_000, size: "max" }), async (bytes) => {
    const encoded = strings.encodeBase64(bytes);
    expect(encoded.item()).toBe(Buffer.from(bytes).toString("base64url"));
    expect(Buffer.compare((await strings.decodeBase64(encoded).bytes())[0], bytes)).toBe(0);
  });
  await fc.assert(property, { seed: 1, numRuns: 20 });
});

test("17 significant digits read back as the same float64", () => {
  const property = fc.property(fc.double({ noNaN: true }), (value) => {
    const text = strings.asString(tf.tensor(value, { dtype: "float64" }), { shortest: true, precision: 17 });
    expect(strings.toNumber(text, { outType: "float64" }).item()).toBe(value);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test("a pattern that would make a backtracking matcher hang is answered", () => {
  expect(strings.regexFullMatch("a".repeat(5000), "(a+)+b").item()).toBe(false);
});

test("a rewrite with a stray backslash is refused", () => {
  expectStatus(() => strings.regexReplace("a", "a", "\\x"), "INVALID_ARGUMENT", /backslash/);
});

testEveryMode("split adds a ragged axis to an input of any rank", (run) => {
  const split = (input: tf.Tensor<"string">) => run((text) => strings.split(text), input).arraySync();

  expect(split(tf.tensor("a b"))).toEqual(["a", "b"]);
  expect(split(tf.tensor(["a b", "", "c", ""]))).toEqual([["a", "b"], [], ["c"], []]);
  expect(split(tf.tensor([[["a b", "c"]], [["", "d"]]]))).toEqual([[[["a", "b"], ["c"]]], [[[], ["d"]]]]);
});

test("splitting takes separators, limits and ragged inputs", () => {
  expect(strings.split("a,,b,c", { sep: ",", maxsplit: 2 }).arraySync()).toEqual(["a", "", "b,c"]);
  expect(strings.split(ragged).arraySync()).toEqual([[["Ab"], ["c", "d"]], [], [["é"]]]);
  expect(strings.bytesSplit(["ab", ""]).arraySync()).toEqual([["a", "b"], []]);
});

test("a pipeline is traced once for all sizes", () => {
  const bigrams = tf.function(
    (text: tf.Tensor<"string">) =>
      strings.reduceJoin(strings.ngrams(strings.split(text), 2), { axis: -1, separator: "|" }),
    { inputSignature: [new tf.TensorSpec([null, null], "string")] },
  );

  expect(bigrams(tf.tensor([["a b c", "d"]])).arraySync()).toEqual([["a b|b c", ""]]);
  expect(bigrams(tf.tensor([["a b"], ["c d"]])).arraySync()).toEqual([["a b"], ["c d"]]);
});

test("joins", () => {
  const matrix = [
    ["a", "b"],
    ["c", "d"],
  ];

  expect(strings.join([matrix[0], "x"], { separator: "-" }).arraySync()).toEqual(["a-x", "b-x"]);
  expect(strings.reduceJoin(matrix).item()).toBe("abcd");
  expect(strings.reduceJoin(matrix, { axis: 0, keepDims: true }).arraySync()).toEqual([["ac", "bd"]]);
  expect(strings.unsortedSegmentJoin(["a", "b", "c"], [1, 0, 1], 2).arraySync()).toEqual(["b", "ac"]);
  expect(strings.format("x={}", tf.tensor([1, 2, 3.5]), { summarize: 1 }).item()).toBe("x=[1 ... 3.5]");
});

test("n-grams of a dense tensor are dense", () => {
  expect(strings.ngrams(["a", "b", "c"], [1, 3]).arraySync()).toEqual(["a", "b", "c", "a b c"]);
  expect(strings.ngrams([["a"], ["b"]], 2, { padValues: ["<", ">"] }).arraySync()).toEqual([
    ["< a", "a >"],
    ["< b", "b >"],
  ]);
  expect(strings.ngrams([["a"], ["b"]], 2).shape).toEqual([2, 0]);
});

testEveryMode("encoding undoes decoding", (run) => {
  const text = [
    ["aé", ""],
    ["😀", "日本"],
  ];
  const roundTrip = (input: tf.Tensor<"string">) =>
    strings.unicodeEncode(strings.unicodeDecode(input, "UTF-8"), "UTF-8");

  expect(run(roundTrip, tf.tensor(text)).arraySync()).toEqual(text);
  expect(run(roundTrip, tf.tensor("é")).arraySync()).toBe("é");
});

test("characters come with the bytes at which they start", () => {
  const [characters, starts] = strings.unicodeSplitWithOffsets(["é😀a", ""], "UTF-8");

  expect(characters.arraySync()).toEqual([["é", "😀", "a"], []]);
  expect(starts.arraySync()).toEqual([[0n, 2n, 6n], []]);
  expect(strings.unicodeSplit("aé", "UTF-8").arraySync()).toEqual(["a", "é"]);
  expect(
    strings
      .unicodeEncode(
        [
          [97, 98],
          [99, 233],
        ],
        "UTF-8",
      )
      .arraySync(),
  ).toEqual(["ab", "cé"]);
});

test("toNumber rounds a decimal to float32 once", () => {
  // 1 + 2^-24 lies midway between 1 and the next float32, and 2^24 + 3 between 2^24 + 2 and 2^24 + 4.
  const midway = "1.000000059604644775390625";
  const texts = [midway, `${midway}00001`, `-${midway}1`, "1677721899999999999999e-14", "16777219"];
  const expected = [1, 1 + 2 ** -23, -1 - 2 ** -23, 2 ** 24 + 2, 2 ** 24 + 4];
  expect(tf.strings.toNumber(texts).arraySync()).toEqual(expected);
});
