// Datasets of the images, the texts or the sounds in a folder.

import { decodeWav } from "../../api/audio/index.ts";
import { decodeImage } from "../../api/image/codecs.ts";
import { cropToBoundingBox } from "../../api/image/geometry.ts";
import { type ResizeMethod, resize, resizeWithPad } from "../../api/image/resize.ts";
import { cast } from "../../api/math/cast.ts";
import { describeValue, fromValues } from "../../core/create.ts";
import { fromStrings } from "../../core/elements.ts";
import { blame, invalidArgument } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import { utf8Chunks } from "../../formats/lines.ts";
import { TracedFunction } from "../../graph/function.ts";
import { TensorSpec } from "../../graph/tensor-spec.ts";
import { concatBytes } from "../../io/bytes.ts";
import { type PathLike, readFile, streamFile, toPath } from "../../io/files.ts";
import { checkInteger } from "../arguments.ts";
import {
  FOLDER_OPTIONS,
  type FolderDataset,
  type FolderOptions,
  folderDataset,
  type Labelled,
  type LabelMode,
} from "./folders.ts";

export interface ImageFolderOptions<M extends LabelMode = LabelMode> extends FolderOptions<M> {
  /** `"rgb"` by default. */
  readonly colorMode?: "grayscale" | "rgb" | "rgba";
  /** The height and width that every image is given; 256 by 256 by default. */
  readonly imageSize?: readonly [height: number, width: number];
  /** `"bilinear"` by default. */
  readonly interpolation?: ResizeMethod;
  /** Cuts the edges off an image of other proportions, instead of stretching it. */
  readonly cropToAspectRatio?: boolean;
  /** Pads such an image with zeros. */
  readonly padToAspectRatio?: boolean;
}

export interface TextFolderOptions<M extends LabelMode = LabelMode> extends FolderOptions<M> {
  /** Cuts each text to this many bytes. */
  readonly maxLength?: number;
}

export interface AudioFolderOptions<M extends LabelMode = LabelMode> extends FolderOptions<M> {
  /** Cuts or pads each sound to this many samples. By default a batch is padded to its longest sound. */
  readonly outputSequenceLength?: number;
}

const CHANNELS = { grayscale: 1, rgb: 3, rgba: 4 } as const;

/** The last five cannot be decoded. They are listed so that such a file raises an error instead of being skipped. */
const IMAGE_EXTENSIONS = [".jpg", ".jpeg", ".jfif", ".png", ".gif", ".bmp", ".webp", ".tif", ".tiff", ".heic", ".avif"];

const WINDOW_SPECS = /* @__PURE__ */ Array.from({ length: 4 }, () => new TensorSpec([], "int32"));

/** The top, left, height and width of the largest central crop that has the aspect ratio of `height` by `width`. */
function centralWindow([rows, columns]: readonly number[], height: number, width: number): number[] {
  const within = (size: number, limit: number): number => Math.max(1, Math.min(Math.floor(size), limit));
  const [keptRows, keptColumns] = [within((columns * height) / width, rows), within((rows * width) / height, columns)];
  return [(rows - keptRows) >> 1, (columns - keptColumns) >> 1, keptRows, keptColumns];
}

/**
 * Batches of the images in a folder, as float32 from 0 to 255, with their labels. Each subfolder is a class.
 * An image that cannot be decoded ends the iteration with an error that names its file.
 */
export async function imageDatasetFromDirectory<M extends LabelMode = "int">(
  directory: PathLike,
  options: ImageFolderOptions<M> = {},
): Promise<FolderDataset<Labelled<Tensor<"float32">, M>>> {
  const caller = "imageDatasetFromDirectory";
  const own = ["colorMode", "imageSize", "interpolation", "cropToAspectRatio", "padToAspectRatio"];
  checkOptions(caller, options, [...FOLDER_OPTIONS, ...own]);
  const {
    colorMode = "rgb",
    imageSize = [256, 256],
    interpolation: method,
    cropToAspectRatio,
    padToAspectRatio,
  } = options;
  if (!Object.hasOwn(CHANNELS, colorMode))
    throw invalidArgument(`${caller}: colorMode must be grayscale, rgb or rgba, but is ${describeValue(colorMode)}.`);
  if (cropToAspectRatio && padToAspectRatio)
    throw invalidArgument(`${caller}: set only one of cropToAspectRatio and padToAspectRatio.`);
  const [height, width] = [0, 1].map((axis) => checkInteger(`${caller}: imageSize[${axis}]`, imageSize[axis], 1));
  const channels = CHANNELS[colorMode];

  // These are functions so that they can be awaited, which moves their work to other threads.
  const decode = new TracedFunction((contents: Tensor<"string">) =>
    decodeImage(contents, { channels, expandAnimations: false }),
  );
  const fit = new TracedFunction(
    (image: Tensor<"uint8">, ...window: Tensor<"int32">[]) => {
      const [top, left, rows, columns] = window;
      const kept = cropToAspectRatio ? cropToBoundingBox(image, top, left, rows, columns) : image;
      const resized = padToAspectRatio
        ? resizeWithPad(kept, height, width, { method })
        : resize(kept, [height, width], { method });
      return cast(resized, "float32");
    },
    { inputSignature: [new TensorSpec([null, null, channels], "uint8"), ...(cropToAspectRatio ? WINDOW_SPECS : [])] },
  );

  async function read(path: string): Promise<Tensor> {
    const contents = fromStrings([], [await readFile(path)]);
    try {
      const image = await decode.callAwaited([contents]);
      const window = cropToAspectRatio ? centralWindow(image.dims, height, width) : [];
      return await fit.callAwaited([image, ...window.map((size) => fromValues(size, "int32"))]);
    } catch (error) {
      throw blame(error, path);
    }
  }
  const [spec, settings] = [new TensorSpec([height, width, channels]), [method, cropToAspectRatio, padToAspectRatio]];
  const kind = { caller, extensions: IMAGE_EXTENSIONS, spec, settings: [spec, settings], read };
  return folderDataset(toPath(directory), kind, options);
}

/** Batches of the contents of the `.txt` files in a folder, with their labels. Each subfolder is a class. */
export async function textDatasetFromDirectory<M extends LabelMode = "int">(
  directory: PathLike,
  options: TextFolderOptions<M> = {},
): Promise<FolderDataset<Labelled<Tensor<"string">, M>>> {
  const caller = "textDatasetFromDirectory";
  checkOptions(caller, options, [...FOLDER_OPTIONS, "maxLength"]);
  const { maxLength } = options;
  if (maxLength !== undefined) checkInteger(`${caller}: maxLength`, maxLength, 0);
  async function read(path: string): Promise<Tensor> {
    const chunks: Uint8Array[] = [];
    for await (const chunk of utf8Chunks(streamFile(path))) chunks.push(chunk);
    return fromStrings([], [concatBytes(chunks).slice(0, maxLength)]);
  }
  const kind = { caller, extensions: [".txt"], spec: new TensorSpec([], "string"), settings: maxLength, read };
  return folderDataset(toPath(directory), kind, options);
}

/** Batches of the `.wav` files in a folder, as `[samples, channels]` from -1 to 1, with their labels. */
export async function audioDatasetFromDirectory<M extends LabelMode = "int">(
  directory: PathLike,
  options: AudioFolderOptions<M> = {},
): Promise<FolderDataset<Labelled<Tensor<"float32">, M>>> {
  const caller = "audioDatasetFromDirectory";
  checkOptions(caller, options, [...FOLDER_OPTIONS, "outputSequenceLength"]);
  const { outputSequenceLength: desiredSamples } = options;
  if (desiredSamples !== undefined) checkInteger(`${caller}: outputSequenceLength`, desiredSamples, 1);
  async function read(path: string): Promise<Tensor> {
    const contents = fromStrings([], [await readFile(path)]);
    try {
      return await decodeWav(contents, { desiredSamples }).audio.settled();
    } catch (error) {
      throw blame(error, path);
    }
  }
  const spec = new TensorSpec([desiredSamples ?? null, null]);
  const kind = { caller, extensions: [".wav"], spec, settings: desiredSamples, read, isPadded: !desiredSamples };
  return folderDataset(toPath(directory), kind, options);
}
