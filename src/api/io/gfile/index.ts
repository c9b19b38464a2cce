export type { GcsOptions, S3Credentials, S3Options } from "../../../io/stores/options.ts";
export type * from "../../../io/stores/store.ts";
export type { WalkOptions, WalkStep } from "../../../io/tree.ts";
export { appendFile, type ReadOptions, readFile, readText, writeFile } from "./contents.ts";
export * from "./file.ts";
export * from "./folders.ts";
export * from "./settings.ts";
export * from "./transfer.ts";
