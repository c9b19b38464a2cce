// libjpeg-turbo, as WebAssembly. Its package's own wrapper reads from the disk, which neither a page nor a bundle can.

import { jpegDecoderCode } from "./libraries.node.ts";

type Procedure = (...numbers: number[]) => number;
type Decoder = { memory: WebAssembly.Memory } & Record<
  "malloc" | "free" | "tjInitDecompress" | "tjDecompress2" | "tjDestroy",
  Procedure
>;

/** TurboJPEG's pixel formats by their number of channels: grey, RGB and CMYK. */
const PIXEL_FORMATS: Readonly<Record<number, number>> = { 1: 6, 3: 0, 4: 11 };
const [FAST_UPSAMPLING, FAST_DCT] = [256, 2048];

export interface JpegQuality {
  readonly hasAccurateDct: boolean;
  /** Whether chroma is interpolated, or only repeated. */
  readonly smoothsChroma: boolean;
}

interface JpegJob extends Readonly<Record<"height" | "width" | "channels" | "format" | "flags", number>> {
  readonly code: WebAssembly.Module;
  readonly bytes: Uint8Array;
}

let code: WebAssembly.Module | undefined;

/** For a size below the image's own, the library scales each block as it decodes it, by a smaller inverse DCT. */
export function jpegJob(bytes: Uint8Array, [height, width, channels]: number[], quality: JpegQuality): JpegJob {
  code ??= new WebAssembly.Module(jpegDecoderCode());
  const flags = (quality.hasAccurateDct ? 0 : FAST_DCT) | (quality.smoothsChroma ? 0 : FAST_UPSAMPLING);
  return { code, bytes, height, width, channels, format: PIXEL_FORMATS[channels], flags };
}

/** The `ThreadTask` that decodes an image. */
export function jpegDecompressor(): (job: JpegJob) => Uint8Array {
  const fail = (): never => {
    throw new Error("the decoder gave up");
  };
  const imports = {
    env: { setjmp: () => 0, longjmp: fail },
    wasi_snapshot_preview1: {
      environ_sizes_get: () => 0,
      environ_get: fail,
      proc_exit: fail,
      fd_close: fail,
      fd_seek: fail,
      fd_write: fail,
    },
  };
  let idle: Decoder | undefined;
  return ({ code, bytes, height, width, channels, format, flags }) => {
    // A failed decode never releases its part of the stack and heap, so an instance is kept only after a success.
    const decoder = idle ?? (new WebAssembly.Instance(code, imports).exports as Decoder);
    idle = undefined;
    const { memory, malloc, free, tjInitDecompress, tjDecompress2, tjDestroy } = decoder;
    const size = height * width * channels;
    const [input, output, handle] = [malloc(bytes.length) >>> 0, malloc(size) >>> 0, tjInitDecompress()];
    if (!input || !output || !handle) throw new Error("the decoder has no memory for it");
    new Uint8Array(memory.buffer).set(bytes, input);
    // An error exits through `longjmp`, which throws. So the status reports only warnings, which TensorFlow ignores too.
    tjDecompress2(handle, input, bytes.length, output, width, channels * width, height, format, flags);
    const pixels = new Uint8Array(memory.buffer, output, size).slice();
    tjDestroy(handle);
    free(output);
    free(input);
    idle = decoder;
    return pixels;
  };
}
