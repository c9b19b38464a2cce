// Detects a file's kind from its first bytes, so that a reader can explain why it cannot read the file.

import { baseName } from "../io/paths.ts";
import { maskedCrc32c } from "./checksum.ts";
import { viewOf } from "./data-view.ts";

/** The number of leading bytes that detection needs. */
export const HEAD_BYTES = 1024;

interface Sample {
  readonly bytes: Uint8Array;
  /** The first bytes, one character for each. */
  readonly head: string;
  /** The file's name, for the kinds that have no signature. */
  readonly fileName: string;
}

export interface FileKind {
  /** The kind's description in a message, after "it is". */
  readonly name: string;
  readonly matches: RegExp | ((sample: Sample) => boolean);
  /** What to do with such a file. */
  readonly advice?: string;
  /** Whether the file is shorter than its own structure says. */
  readonly isCutShort?: (bytes: Uint8Array) => boolean;
}

const latin1 = (bytes: Uint8Array): string => String.fromCharCode(...bytes);

const zipOf =
  (entry: RegExp) =>
  ({ head }: Sample): boolean =>
    head.startsWith("PK\x03\x04") && entry.test(head);

/** An archive ends with a record of 22 bytes, and then a comment of at most 65,535. */
function lacksZipEnd(bytes: Uint8Array): boolean {
  for (let at = bytes.length - 22; at >= Math.max(0, bytes.length - 22 - 0xffff); at--)
    if (viewOf(bytes).getUint32(at) === 0x504b0506) return false;
  return true;
}

/** The superblock gives the file's size, at a place that depends on its version. */
function endsBeforeHdf5Size(bytes: Uint8Array): boolean {
  const at = [40, 44][bytes[8]] ?? 28;
  return bytes.length < at + 8 || viewOf(bytes).getBigUint64(at, true) > bytes.length;
}

/** Whether a protocol buffer ends inside a field. A model's outermost fields are all varints or length-delimited. */
function endsWithinField(bytes: Uint8Array): boolean {
  let at = 0;
  const varint = (): number => {
    let value = 0;
    for (let scale = 1; at < bytes.length; scale *= 128) {
      value += (bytes[at] % 128) * scale;
      if (bytes[at++] < 128) return value;
    }
    at = Infinity;
    return 0;
  };
  while (at < bytes.length) {
    const [wireType, value] = [varint() % 8, varint()];
    if (wireType === 2) at += value;
    else if (wireType !== 0) return false;
  }
  return at > bytes.length;
}

const lacksLastBrace = (bytes: Uint8Array): boolean => {
  const outsideStrings = new TextDecoder().decode(bytes).replace(/"[^"\\]*(?:\\.[^"\\]*)*"?/g, "");
  return outsideStrings.split("{").length > outsideStrings.split("}").length;
};

export const FETCH_AGAIN = "Download or copy it again.";
const UNPACK = "Unpack it first.";
const CONVERT = "Convert the model to a SavedModel or a Keras file, or use the one that it was made from.";
const zip = { isCutShort: lacksZipEnd };
const message = { isCutShort: endsWithinField };

// biome-ignore-start lint/suspicious/noControlCharactersInRegex: the marks of binary formats are not text
/** The first that matches is the file's kind. */
const KINDS = {
  empty: { name: "empty", matches: /^$/, advice: FETCH_AGAIN },
  records: {
    name: "a TFRecord file",
    matches: ({ bytes }) =>
      bytes.length >= 12 && maskedCrc32c(bytes.subarray(0, 8)) === viewOf(bytes).getUint32(8, true),
    advice: "tf.data.tfRecordDataset reads that.",
  },
  lfs: {
    name: "a Git LFS pointer",
    matches: /^version https:\/\/git-lfs/,
    advice: "Fetch the file itself with git lfs pull.",
  },
  html: {
    name: "an HTML page",
    matches: /^(\xef\xbb\xbf)?\s*<(!doctype html|html|head|body|!--|script|meta)/i,
    advice: "A server sent a page in the place of the file. Use the address of the raw file.",
  },
  xml: { name: "XML, perhaps a server's error message", matches: /^\s*<(\?xml|Error)/, advice: FETCH_AGAIN },
  torch: { name: "a PyTorch file", matches: zipOf(/data\.pkl|\.format_version/), advice: CONVERT, ...zip },
  keras: {
    name: "a .keras archive",
    matches: zipOf(/^.{30}(metadata|config)\.json/s),
    advice: "tf.loadModel and tf.keras.loadModel open that.",
    ...zip,
  },
  npz: {
    name: "a NumPy .npz archive",
    matches: zipOf(/^.{30}[^\0]*\.npy/s),
    advice: "tf.io.readNpz reads that.",
    ...zip,
  },
  zippedModel: {
    name: "a zip archive of a model's folder",
    matches: zipOf(/saved_model\.pb|variables\/|model\.json/),
    advice: UNPACK,
    ...zip,
  },
  zip: { name: "a zip archive", matches: /^PK(\x03\x04|\x05\x06)/, advice: UNPACK, ...zip },
  gzip: { name: "a gzip file, such as a .tar.gz", matches: /^\x1f\x8b/, advice: UNPACK },
  tar: { name: "a tar archive", matches: /^.{257}ustar/s, advice: UNPACK },
  packed: {
    name: "a bzip2, xz, Zstandard, 7z or RAR file",
    matches: /^(BZh\d|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!)/,
    advice: UNPACK,
  },
  hdf5: {
    name: "an HDF5 file",
    matches: /^\x89HDF/,
    advice: "If Keras wrote it, tf.keras.loadModel or model.loadWeights opens it.",
    isCutShort: endsBeforeHdf5Size,
  },
  npy: { name: "a NumPy .npy file", matches: /^\x93NUMPY/, advice: "tf.io.readNpy reads that." },
  tflite: { name: "a TensorFlow Lite model (.tflite)", matches: /^.{4}TFL3/s, advice: "tf.loadModel opens that." },
  safetensors: {
    name: "a safetensors file of weights",
    matches: /^.{4}\0{4}\{\s*"/s,
    advice: "tf.io.readSafetensors or model.loadWeights reads that.",
  },
  gguf: { name: "a GGUF model", matches: /^GGUF/, advice: CONVERT },
  pickle: {
    name: "a Python pickle, as PyTorch and scikit-learn write",
    matches: /^\x80[\x02-\x05]/,
    advice: "A pickle is code, and is never run.",
  },
  image: { name: "an image", matches: /^(\x89PNG|\xff\xd8\xff|GIF8[79]a)/ },
  savedModel: {
    name: "the main file of a SavedModel",
    matches: /^\x08\x01\x12/,
    advice: "tf.loadModel opens it under the name saved_model.pb, in the folder with its variables.",
    ...message,
  },
  textSavedModel: {
    name: "the main file of a SavedModel, as text",
    matches: /^\s*(saved_model_schema_version|meta_graphs)\b/,
    advice: "tf.loadModel opens it under the name saved_model.pbtxt, in the folder with its variables.",
    isCutShort: lacksLastBrace,
  },
  onnx: { name: "an ONNX model", matches: /^\x08[\x03-\x14][\x12\x1a\x22\x28\x32\x3a\x42]/, advice: CONVERT },
  index: {
    name: "a checkpoint's index",
    matches: ({ fileName }) => fileName.endsWith(".index"),
    advice: "tf.train.loadCheckpoint reads that.",
  },
  shard: {
    name: "a checkpoint's data, which is only weights",
    matches: ({ fileName }) => /\.data-\d{5}-of-\d{5}$/.test(fileName),
    advice: "tf.train.loadCheckpoint reads that.",
  },
  tfjsShard: {
    name: "a shard of TF.js weights",
    matches: ({ fileName }) => /(shard\d+of\d+(\.bin)?|weights\.bin)$/.test(fileName),
    advice: "The model is the model.json beside it.",
  },
  metaGraph: {
    name: "a MetaGraph of TensorFlow 1",
    matches: ({ fileName }) => fileName.endsWith(".meta"),
    advice: "Export it as a SavedModel, or freeze it.",
  },
  sidecar: {
    name: "a side file of a SavedModel",
    matches: ({ fileName }) => /(keras_metadata|fingerprint)\.pb$/.test(fileName),
    advice: "The model is the folder that holds it.",
  },
  graphDef: {
    name: "a GraphDef",
    matches: /^\n[\x80-\xff]{0,4}[\0-\x7f]\n[\x80-\xff]?[\0-\x7f][\w./^-]+\x12/,
    advice: "tf.loadModel opens it under any name but saved_model.pb.",
    ...message,
  },
  textGraphDef: {
    name: "a GraphDef as text",
    matches: /^(\xef\xbb\xbf)?(\s|#.*\n)*(node|library|versions)\s*:?\s*[{<]/,
    advice: "tf.loadModel opens that.",
    isCutShort: lacksLastBrace,
  },
  json: { name: "JSON", matches: /^(\xef\xbb\xbf)?\s*\{/, isCutShort: lacksLastBrace },
  utf16: { name: "UTF-16 text", matches: /^(\xff\xfe|\xfe\xff)/, advice: "Save it as UTF-8." },
  zeros: { name: "filled with zeros at its start", matches: /^\0{64}/, advice: FETCH_AGAIN },
  text: { name: "plain text", matches: /^[^\0-\x08\x0e-\x1f]{4,}$/ },
} satisfies Record<string, FileKind>;
// biome-ignore-end lint/suspicious/noControlCharactersInRegex: the marks of binary formats are not text

export type KindName = keyof typeof KINDS;

export const describeKind = (kind: KindName): FileKind => KINDS[kind];

export function kindOf(bytes: Uint8Array, path = ""): KindName | undefined {
  const sample = { bytes, head: latin1(bytes.subarray(0, HEAD_BYTES)), fileName: baseName(path) };
  return (Object.keys(KINDS) as KindName[]).find((kind) => {
    const { matches } = describeKind(kind);
    return matches instanceof RegExp ? matches.test(sample.head) : matches(sample);
  });
}
