import type { ParsedFrameWithoutPatch } from "gifuct-js";
import { resourceExhausted } from "../../core/errors.ts";
import { gifLibrary } from "./libraries.node.ts";
import { checkImageSize, decoding, type Raster } from "./raster.ts";

const TRAILER = 0x3b;

/** No byte of LZW data stands for more pixels than its table has entries. */
const MAX_PIXELS_PER_BYTE = 4096;

/** The library holds a frame in a plain array, and one much longer than this would exhaust the JavaScript heap. */
const MAX_FRAME_PIXELS = 2 ** 25;

function checkFrameSize(height: number, width: number, dataBytes: number): void {
  if (height * width > MAX_PIXELS_PER_BYTE * dataBytes) {
    throw new Error(`${dataBytes} bytes cannot hold ${height} x ${width} pixels`);
  }
  if (height * width > MAX_FRAME_PIXELS) {
    throw resourceExhausted(`a GIF frame of ${height} x ${width} is beyond the limit of ${MAX_FRAME_PIXELS} pixels.`);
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
    const gif = parseGIF(new Uint8Array(bytes).buffer);
    const images = gif.frames.filter((frame) => "image" in frame);
    const largest = (side: "height" | "width"): number =>
      images.reduce((most, { image }) => Math.max(most, image.descriptor[side]), 0);
    const [frames, height, width] = [Math.min(images.length, maxFrames), largest("height"), largest("width")];
    checkImageSize("GIF", [frames, height, width, 3]);
    for (const { image } of images)
      checkFrameSize(image.descriptor.height, image.descriptor.width, image.data.blocks.length);
    // The library reads on past the end of a file without complaint.
    if (bytes.findLast((byte) => byte !== 0) !== TRAILER) throw new Error("it has no trailer");

    const frameSize = height * width * 3;
    const samples = new Uint8Array(frames * frameSize);
    for (let i = 0; i < frames; i++) {
      if (i > 0) samples.copyWithin(i * frameSize, (i - 1) * frameSize, i * frameSize);
      paint(samples.subarray(i * frameSize), height, width, decompressFrame(images[i], gif.gct, false));
    }
    return { frames, height, width, channels: 3, samples };
  });
}
