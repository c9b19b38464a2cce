// Writes baseline JPEG files, with the same bytes as TensorFlow. The JavaScript encoders cannot downsample chroma, and
// the WebAssembly ones quantise differently, so a model that is fed or trained on recompressed images would differ.

import { invalidArgument } from "../../core/errors.ts";
import { indicesUpTo } from "../../core/shape.ts";
import { encodeText } from "../../core/text.ts";
import { concatBytes } from "../../io/bytes.ts";
import { planeOf, quantizeBlock, quantizersFor } from "./jpeg-blocks.ts";
import { codesOf, type HuffmanTable, optimalTable, TYPICAL_TABLES } from "./jpeg-huffman.ts";
import { checkImageSize, type Raster } from "./raster.ts";

export interface JpegSettings {
  /** From 0 to 100. */
  readonly quality: number;
  readonly downsamplesChroma: boolean;
  /** Whether the Huffman tables are made for this image. */
  readonly optimizesSize: boolean;
  /** Pixels to the inch or centimetre. */
  readonly density: { readonly unit: "in" | "cm"; readonly x: number; readonly y: number };
  readonly xmp: string;
}

const MAX_SIDE = 65500;
const MAX_SEGMENT_BYTES = 65533;
const [END_OF_BLOCK, SIXTEEN_ZEROS] = [0x00, 0xf0];

/** Receives a Huffman symbol and the value whose low bits follow it. The symbol's low nibble is the number of bits. */
type SymbolSink = (table: number, symbol: number, value: number) => void;

function codeBlock(coefficients: Int32Array, previousMean: number, firstTable: number, emit: SymbolSink): void {
  const emitValue = (table: number, zeros: number, value: number): void =>
    emit(table, 16 * zeros + 32 - Math.clz32(Math.abs(value)), value < 0 ? value - 1 : value);
  emitValue(firstTable, 0, coefficients[0] - previousMean);
  let zeros = 0;
  for (let i = 1; i < 64; i++, zeros++) {
    if (coefficients[i] === 0) continue;
    for (; zeros >= 16; zeros -= 16) emit(firstTable + 1, SIXTEEN_ZEROS, 0);
    emitValue(firstTable + 1, zeros, coefficients[i]);
    zeros = -1;
  }
  if (zeros > 0) emit(firstTable + 1, END_OF_BLOCK, 0);
}

/** Encodes the image in MCUs, each with `lumaSide` by `lumaSide` luma blocks and one block of each chroma component. */
function codeImage(raster: Raster, lumaSide: number, quantizers: number[][], emit: SymbolSink): void {
  const planes = indicesUpTo(raster.channels).map((i) => planeOf(raster, i, i > 0 && lumaSide > 1));
  const [means, coefficients] = [planes.map(() => 0), new Int32Array(64)];
  for (let row = 0; 8 * lumaSide * row < raster.height; row++) {
    for (let column = 0; 8 * lumaSide * column < raster.width; column++) {
      for (const [component, plane] of planes.entries()) {
        const [side, kind] = component === 0 ? [lumaSide, 0] : [1, 1];
        for (let i = 0; i < side * side; i++) {
          const [top, left] = [8 * (side * row + (i >> 1)), 8 * (side * column + (i & 1))];
          // A block outside the image takes the fewest bits if it repeats the previous DC value.
          if (top >= raster.height || left >= raster.width) coefficients.fill(0)[0] = means[component];
          else quantizeBlock(plane, top, left, quantizers[kind], coefficients);
          codeBlock(coefficients, means[component], 2 * kind, emit);
          means[component] = coefficients[0];
        }
      }
    }
  }
}

function writeScan(code: (emit: SymbolSink) => void, tables: readonly HuffmanTable[]): Uint8Array {
  const codes = tables.map(codesOf);
  let [bytes, length, pending, pendingBits] = [new Uint8Array(4096), 0, 0, 0];
  const write = (value: number, bits: number): void => {
    if (length + 8 > bytes.length) bytes = concatBytes([bytes, new Uint8Array(bytes.length)]);
    pending = (pending << bits) | (value & ((1 << bits) - 1));
    for (pendingBits += bits; pendingBits >= 8; pendingBits -= 8) {
      bytes[length] = pending >> (pendingBits - 8);
      // A zero is stuffed after 0xff, to distinguish it from a marker.
      length += bytes[length] === 0xff ? 2 : 1;
    }
  };
  code((table, symbol, value) => {
    write(codes[table][symbol].code, codes[table][symbol].bits);
    write(value, symbol & 15);
  });
  write(0x7f, 7);
  return bytes.subarray(0, length);
}

const word = (value: number): number[] => [value >> 8, value & 0xff];

const segment = (marker: number, body: readonly number[]): Uint8Array =>
  Uint8Array.from([0xff, marker, ...word(body.length + 2), ...body]);

/** The raster is grey or RGB. */
export function encodeJpeg(raster: Raster, settings: JpegSettings): Uint8Array {
  const { height, width, channels } = raster;
  checkImageSize("JPEG", [height, width, channels]);
  if (Math.max(height, width) > MAX_SIDE)
    throw invalidArgument(`a JPEG image has at most ${MAX_SIDE} pixels a side, but this one is ${height} x ${width}.`);
  const xmp = [...encodeText(`http://ns.adobe.com/xap/1.0/\0${settings.xmp}`)];
  if (xmp.length > MAX_SEGMENT_BYTES)
    throw invalidArgument(`the XMP metadata takes ${xmp.length} bytes, beyond the limit of ${MAX_SEGMENT_BYTES}.`);

  const lumaSide = channels === 3 && settings.downsamplesChroma ? 2 : 1;
  const quantizers = quantizersFor(settings.quality).slice(0, channels);
  const code = (emit: SymbolSink): void => codeImage(raster, lumaSide, quantizers, emit);
  let tables = TYPICAL_TABLES.slice(0, 2 * quantizers.length);
  if (settings.optimizesSize) {
    const frequencies = tables.map(() => new Float64Array(256));
    code((table, symbol) => frequencies[table][symbol]++);
    tables = frequencies.map(optimalTable);
  }

  const { unit, x, y } = settings.density;
  const components = indicesUpTo(channels);
  const sampling = components.flatMap((i) => (i === 0 ? [1, 0x11 * lumaSide, 0] : [i + 1, 0x11, 1]));
  return concatBytes([
    Uint8Array.of(0xff, 0xd8),
    segment(0xe0, [...encodeText("JFIF\0"), 1, 1, unit === "in" ? 1 : 2, ...word(x), ...word(y), 0, 0]),
    ...(settings.xmp ? [segment(0xe1, xmp)] : []),
    ...quantizers.map((quantizer, i) => segment(0xdb, [i, ...quantizer])),
    segment(0xc0, [8, ...word(height), ...word(width), channels, ...sampling]),
    ...tables.map(({ counts, symbols }, i) => segment(0xc4, [16 * (i & 1) + (i >> 1), ...counts, ...symbols])),
    segment(0xda, [channels, ...components.flatMap((i) => [i + 1, i === 0 ? 0 : 0x11]), 0, 63, 0]),
    writeScan(code, tables),
    Uint8Array.of(0xff, 0xd9),
  ]);
}
