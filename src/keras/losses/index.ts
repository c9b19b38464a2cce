export * from "./crossentropy.ts";
export * from "./functions.ts";
export { Loss, type LossFunction, LossFunctionWrapper, type LossOptions, type Reduction } from "./loss.ts";
export * from "./regression.ts";
export * from "./specialized.ts";
