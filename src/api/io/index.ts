export {
  decodeAndCropJpeg,
  decodeBmp,
  decodeGif,
  decodeImage,
  decodeJpeg,
  decodePng,
  encodeJpeg,
  encodePng,
  extractJpegShape,
} from "../image/codecs.ts";
export * from "./browser-files.ts";
export * from "./decode.ts";
export * from "./encode.ts";
export {
  type Feature,
  type FeatureDType,
  type Features,
  FixedLenFeature,
  FixedLenSequenceFeature,
  type ParsedFeatures,
  RaggedFeature,
  type SequenceFeatureOptions,
  VarLenFeature,
} from "./features.ts";
export * as gfile from "./gfile/index.ts";
export * from "./messages.ts";
export * from "./numpy.ts";
export * from "./parse.ts";
export * from "./read-file.ts";
export * from "./record-writer.ts";
export * from "./safetensors.ts";
