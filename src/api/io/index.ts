export * from "./decode.ts";
export * from "./encode.ts";
export * from "./features.ts";
export * from "./parse.ts";
