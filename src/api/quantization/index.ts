export * from "./fake.ts";
export * from "./quantize.ts";
