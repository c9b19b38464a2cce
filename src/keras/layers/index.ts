export * from "./common.ts";
export * from "./preprocessing/index.ts";
export * from "./saved-model.ts";
