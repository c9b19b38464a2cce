export * from "./browser-files.ts";
export * from "./decode.ts";
export * from "./encode.ts";
export * from "./features.ts";
export * as gfile from "./gfile/index.ts";
export * from "./numpy.ts";
export * from "./parse.ts";
export * from "./read-file.ts";
export * from "./record-writer.ts";
