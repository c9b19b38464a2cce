import type { ParsedFrameWithoutPatch } from "gifuct-js";
import { resourceExhausted } from "../../core/errors.ts";
import { concatBytes } from "../../io/bytes.ts";
import { gifLibrary } from "./libraries.node.ts";
import { checkImageSize, decoding, type Raster } from "./raster.ts";

const [EXTENSION, IMAGE] = [0x21, 0x2c];
const GRAPHIC_CONTROL = 0xf9;
const TRAILER = Uint8Array.of(0x3b);

const MAX_CODE_BITS = 12;

/** One byte of LZW data cannot expand to more pixels than the table has entries. */
const MAX_PIXELS_PER_BYTE = 2 ** MAX_CODE_BITS;

/** The library holds a frame in a plain array, and one much longer than this would exhaust the JavaScript heap. */
const MAX_FRAME_PIXELS = 2 ** 25;

/**
 * Strips a file down to its frames and their settings. The library would stop at an unknown extension, and would read
 * past the end of a truncated frame. As in TensorFlow, bytes after the last frame are ignored.
 */
function essentialBlocks(bytes: Uint8Array): Uint8Array<ArrayBuffer> {
  const paletteBytes = (flags: number): number => (flags & 0x80 ? 3 * 2 ** ((flags & 7) + 1) : 0);
  let at = 13 + paletteBytes(bytes[10]);
  const kept = [bytes.subarray(0, at)];
  while (bytes[at] === EXTENSION || bytes[at] === IMAGE) {
    const [start, isImage] = [at, bytes[at] === IMAGE];
    at += isImage ? 11 + paletteBytes(bytes[at + 9]) : 2;
    while (bytes[at] > 0) at += 1 + bytes[at];
    if (at++ >= bytes.length) {
      if (isImage) throw new Error("it ends within a frame");
    } else if (isImage || bytes[start + 1] === GRAPHIC_CONTROL) kept.push(bytes.subarray(start, at));
  }
  return concatBytes([...kept, TRAILER]);
}

function checkFrameSize(height: number, width: number, dataBytes: number): void {
  if (height * width > MAX_PIXELS_PER_BYTE * dataBytes) {
    throw new Error(`${dataBytes} bytes cannot hold ${height} x ${width} pixels`);
  }
  if (height * width > MAX_FRAME_PIXELS) {
    throw resourceExhausted(`a GIF frame of ${height} x ${width} is beyond the limit of ${MAX_FRAME_PIXELS} pixels.`);
  }
}

/** Refuses LZW data whose first code after a reset is an undefined entry, on which the library would loop forever. */
function checkCodes(data: ArrayLike<number>, pixelBits: number): void {
  if (pixelBits < 2 || pixelBits >= MAX_CODE_BITS) throw new Error(`its pixels have ${pixelBits} bits`);
  const reset = 2 ** pixelBits;
  // The first code after a reset makes no entry, so the count starts one short.
  const empty = reset + 1;
  for (let bit = 0, entries = empty; bit < 8 * data.length; ) {
    const bits = Math.min(32 - Math.clz32(entries), MAX_CODE_BITS);
    const at = bit >> 3;
    const code = ((data[at] | (data[at + 1] << 8) | (data[at + 2] << 16)) >> (bit & 7)) & (2 ** bits - 1);
    if (code === reset + 1) return;
    if (entries === empty && code > reset) throw new Error(`its data starts with the undefined code ${code}`);
    entries = code === reset ? empty : entries + 1;
    bit += bits;
  }
}

/** Paints a frame over the RGB `canvas`, cutting off what lies outside. */
function paint(canvas: Uint8Array, height: number, width: number, frame: ParsedFrameWithoutPatch): void {
  const { dims, pixels, colorTable, transparentIndex } = frame;
  for (let y = 0; y < Math.min(dims.height, height - dims.top); y++) {
    for (let x = 0; x < Math.min(dims.width, width - dims.left); x++) {
      const index = pixels[y * dims.width + x];
      if (index === transparentIndex) continue;
      if (!colorTable?.[index]) throw new Error(`colour ${index} is not in the palette`);
      canvas.set(colorTable[index], 3 * ((dims.top + y) * width + dims.left + x));
    }
  }
}

/**
 * Up to `maxFrames` RGB frames. As in TensorFlow, the size is that of the largest frame, and each frame is painted
 * over the one before, whatever the file says about disposing of it.
 */
export function decodeGif(bytes: Uint8Array, maxFrames = Number.POSITIVE_INFINITY): Raster {
  const { parseGIF, decompressFrame } = gifLibrary();
  return decoding("GIF", () => {
    const gif = parseGIF(essentialBlocks(bytes).buffer);
    const images = gif.frames.filter((frame) => "image" in frame);
    const largest = (side: "height" | "width"): number =>
      images.reduce((most, { image }) => Math.max(most, image.descriptor[side]), 0);
    const [frames, height, width] = [Math.min(images.length, maxFrames), largest("height"), largest("width")];
    checkImageSize("GIF", [frames, height, width, 3]);
    for (const { image } of images) {
      checkFrameSize(image.descriptor.height, image.descriptor.width, image.data.blocks.length);
      checkCodes(image.data.blocks, image.data.minCodeSize);
    }

    const frameSize = height * width * 3;
    const samples = new Uint8Array(frames * frameSize);
    for (let i = 0; i < frames; i++) {
      if (i > 0) samples.copyWithin(i * frameSize, (i - 1) * frameSize, i * frameSize);
      paint(samples.subarray(i * frameSize), height, width, decompressFrame(images[i], gif.gct, false));
    }
    return { frames, height, width, channels: 3, samples };
  });
}
