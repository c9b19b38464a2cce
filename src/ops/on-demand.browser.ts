// A browser loads the rarer families of ops, and their libraries, only when a model uses one.

import { findOp } from "../core/dispatch.ts";
import { messageOf, unavailable } from "../core/errors.ts";
import { decodeText } from "../core/text.ts";
import type { NodeDef } from "../formats/protos/node_def_pb.ts";
import "./common.ts";
import type * as node from "./on-demand.node.ts";

/**
 * The family of each op that is not a common one, by its name. The first match counts. A family comes before those
 * that import it.
 */
export const FAMILIES: readonly (readonly [RegExp, () => Promise<unknown>])[] = [
  [/^(SpaceToBatchND|BatchToSpaceND|SpaceToDepth|DepthToSpace)$/, () => import("./array/blocks.ts")],
  [/^XlaDynamicUpdateSlice$/, () => import("./array/updates.ts")],
  [/^Unique|^ListDiff$/, () => import("./indexing/unique.ts")],
  [/^(Matrix(Set)?)?Diag|^MatrixBandPart$/, () => import("./indexing/diagonals.ts")],
  [/Dynamic(Partition|Stitch)$/, () => import("./indexing/partition.ts")],
  [/^(OneHot|Where|UnravelIndex|LowerBound|UpperBound)$/, () => import("./indexing/positions.ts")],
  [/^TensorList/, () => import("./lists/conversions.ts")],
  [/^Optional|^TensorArray|^Stack/, () => import("./lists/index.ts")],
  [/^(Dense)?Bincount$|^Bucketize$|^HistogramFixed/, () => import("./math/counting.ts")],
  [/^Einsum$/, () => import("./linalg/einsum.ts")],
  [/^(In)?TopK|^NthElement$/, () => import("./nn/top-k.ts")],
  [/^(Sparse)?Segment/, () => import("./segment/index.ts")],
  [
    /^(?!.*(Gamma|Poisson|Binomial|Parameterized|IndexShuffle|Distorted))(Random|Stateless|TruncatedNormal|Multinomial$|Rng)/,
    () => import("./random/index.ts"),
  ],
  [
    /^CTC|^DataFormat|^Dilation|^Extract.*Patches$|WithArgmax$|^LRN|^L2Loss$|LSTM|^GRU|^Fractional|^Isotonic|^Conv$|^Approx/,
    () => import("./nn/index.ts"),
  ],
  [/Apply/, () => import("./state/reference-steps.ts")],
  [
    /^Bessel|^Fresnel|^[A-Z][a-z]*gamma|^(Erfinv|Ndtri|Zeta|Betainc|Dawsn|Expint|Spence)$/,
    () => import("./special/index.ts"),
  ],
  [
    /Random|^Stateless(?!Sample)|CandidateSampler|AccidentalHits|^Sobol|^NonDeterministic/,
    () => import("./distributions/index.ts"),
  ],
  [/Summary/, () => import("./summary/index.ts")],
  [/Regex/, () => import("./string/regex.ts")],
  [/DecodeImage|Jpeg|Png|Gif|Bmp/, () => import("./image/codecs.ts")],
  [/^(?!Quantized).*(Resize|Image|NonMax|Adjust|HSV|ScaleAnd|BoundingBox|Glimpse)/, () => import("./image/index.ts")],
  [/Table/, () => import("./lookup/index.ts")],
  [/Parse|Decode(Raw|Padded|Compressed|CSV|JSON)|SerializeTensor|codeProto/, () => import("./parsing/index.ts")],
  [
    /String|Join$|Unicode|Substr|Base64|Fingerprint|EditDistance|ReadFile|WriteFile|MatchingFiles/,
    () => import("./string/index.ts"),
  ],
  [/^Ragged(Tensor|Range|Gather)/, () => import("./ragged/index.ts")],
  [/^Sparse|^Ragged|SetOperation|^SetSize$|CountSparse|erialize/, () => import("./sparse/index.ts")],
  [/FFT|Wav|Spectrogram|Mfcc/, () => import("./signal/index.ts")],
  [/Matrix|Banded|Tridiagonal|Svd|Eig|Cholesky|^Lu$|^Qr$/, () => import("./linalg/index.ts")],
  [/[Qq]uant/, () => import("./quantize/index.ts")],
  [
    /^(Reverse|SpaceToBatch|BatchToSpace|Empty|GuaranteeConst|Print|Timestamp|CheckPinned|ParallelConcat)$|^BatchNormWith|^FusedPad|Mutex|CountUpTo/,
    () => import("./legacy/index.ts"),
  ],
  [/Bitwise|Shift|Invert|PopulationCount/, () => import("./bitwise/index.ts")],
];

/** Every SavedModel's save function tests for an S3 path. That node alone is no reason to load RE2. */
function isSaversTest({ op, attr }: NodeDef): boolean {
  const pattern = attr.pattern?.value;
  return op === "StaticRegexFullMatch" && pattern?.case === "s" && decodeText(pattern.value) === "^s3://.*";
}

export const loadOpsOf: typeof node.loadOpsOf = async (graph) => {
  const functions = graph?.library?.function ?? [];
  const nodes = [...(graph?.node ?? []), ...functions.flatMap(({ nodeDef }) => nodeDef)];
  const names = new Set(nodes.filter((def) => !isSaversTest(def)).map(({ op }) => op));
  for (const { signature } of functions) names.delete(signature?.name ?? "");
  const fetchFamily = (name: string) =>
    FAMILIES.find(([pattern]) => pattern.test(name))?.[1]().catch((cause) => {
      throw unavailable(`The script for the op ${name} did not load: ${messageOf(cause)}`, { cause });
    });
  await Promise.all([...names].filter((name) => !findOp(name)).map(fetchFamily));
};
