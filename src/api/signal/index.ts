export * from "./dct.ts";
export * from "./fft.ts";
export * from "./frames.ts";
export * from "./spectral.ts";
export * from "./windows.ts";
