import { expect, test } from "vitest";
import { fingerprint64 } from "../../src/formats/hashes/farmhash.ts";
import { fingerprintCat64, hash64 } from "../../src/formats/hashes/murmur.ts";
import { sipHash } from "../../src/formats/hashes/siphash.ts";

// TensorFlow shows all but the fingerprint only as a bucket, so its answers are modulo the largest count of buckets.
const BUCKETS = 2n ** 63n - 1n;

// Lengths lie on both sides of each change of method. The columns are Fingerprint64, Hash64 and SipHash.
const answers: [number, bigint, bigint, bigint][] = [
  [0, 11160318154034397263n, 105434511174508092n, 1583518726171341606n],
  [1, 11491541982719367870n, 4194510998468933690n, 8515204525629760967n],
  [3, 10233915006331959871n, 3414208335530102375n, 3370894369171550453n],
  [4, 2256577247449438114n, 1136433203275175336n, 6426749058857464600n],
  [7, 13858081687848542372n, 7239829434935917660n, 5054144602402241373n],
  [8, 17345246253482065815n, 5515252567749441502n, 1998973656279843087n],
  [16, 7145200960942211006n, 1319251044811200591n, 3030253922473414805n],
  [17, 6751853584145396544n, 1497976194318436485n, 1705783693779738393n],
  [32, 9845929845869888425n, 8098073229424695676n, 848766997158494761n],
  [33, 14578361734338038547n, 7514549385091873613n, 1092133255511586967n],
  [64, 18182909838205499801n, 7927233597646218013n, 5415843091358922916n],
  [65, 410766537214418625n, 4937140810032064704n, 9188155742819190145n],
  [128, 8178104703002641525n, 6342360073600423395n, 1169498040342670117n],
  [129, 4522106414910011323n, 3784621493607039225n, 4445731466362622492n],
  [300, 10396549396995979141n, 1170775334495012800n, 5418163911811020041n],
];

test.each(answers)("the hashes of %i bytes are TensorFlow's", (length, fingerprint, plain, keyed) => {
  const bytes = Uint8Array.from({ length }, (_, i) => 37 * i + 200);

  expect(fingerprint64(bytes)).toBe(fingerprint);
  expect(hash64(bytes) % BUCKETS).toBe(plain);
  expect(sipHash([1n, -2n], bytes) % BUCKETS).toBe(keyed);
});

test("fingerprintCat64 takes a negative number as its 64 bits, as a hashed cross does", () => {
  expect(fingerprintCat64(7n, -5n) % BUCKETS).toBe(6651439002255153962n);
});
