// The controls that give a model its inputs: a picture, a text or numbers.

import * as tf from "tensorloom";
import { element } from "./dom.ts";

/** What a run puts in the place of a picture's unknown size. */
const ASSUMED_SIZE = 224;

/** What the darkest and the brightest pixel become, for a model that takes floats. */
const RANGES: Readonly<Record<string, readonly [number, number]>> = {
  "0 to 1": [0, 1],
  "0 to 255": [0, 255],
  "-1 to 1": [-1, 1],
};

export interface InputControl {
  readonly view: HTMLElement;
  /** Nothing if the visitor has given no value. */
  read(): Promise<tf.Tensor | undefined>;
  /** Only the control of a picture has it. */
  setPicture?(file: File): void;
}

/** A batch of one. */
const sizesFor = (shape: tf.PartialShape, unknown: number): number[] =>
  (shape ?? []).map((size, axis) => (size >= 0 ? size : axis === 0 ? 1 : unknown));

/** Integers are zeros, since they may be indices. */
export function makeUp({ shape, dtype }: tf.TensorSpec): tf.Tensor {
  const sizes = sizesFor(shape, ASSUMED_SIZE);
  if (dtype === "string") return tf.fill(sizesFor(shape, 1), "");
  return dtype === "float32" ? tf.random.uniform(sizes) : tf.zeros(sizes, { dtype: dtype as tf.NumericDType });
}

interface PictureLayout {
  readonly sizes: number[];
  readonly height: number;
  readonly width: number;
  readonly channels: number;
  readonly channelsFirst?: boolean;
}

function pictureLayoutOf(shape: tf.PartialShape): PictureLayout | undefined {
  const sizes = sizesFor(shape, ASSUMED_SIZE);
  const [first, second, third, fourth] = sizes;
  if (sizes.length === 4 && [1, 3, 4].includes(fourth))
    return { sizes, height: second, width: third, channels: fourth };
  if (sizes.length === 4 && [1, 3].includes(second))
    return { sizes, height: third, width: fourth, channels: second, channelsFirst: true };
  // Three axes are more often a sequence, unless they are a batch of squares.
  const isSquare = sizes.length === 3 && first === 1 && second === third && second === shape?.[1] && second >= 16;
  return isSquare ? { sizes, height: second, width: third, channels: 1 } : undefined;
}

function pictureControl(name: string, dtype: tf.DType, layout: PictureLayout): InputControl {
  const { sizes, height, width, channels, channelsFirst } = layout;
  const picker = Object.assign(element("input"), {
    type: "file",
    accept: "image/*",
    ariaLabel: `A picture for ${name}`,
  });
  const range = Object.assign(element("select", ...Object.keys(RANGES).map((text) => element("option", text))), {
    ariaLabel: `The range of pixels for ${name}`,
    hidden: !dtype.includes("float"),
  });
  const preview = Object.assign(element("canvas"), {
    width,
    height,
    hidden: true,
    role: "img",
    ariaLabel: "The picture",
  });
  const pen = preview.getContext("2d") as CanvasRenderingContext2D;
  let drawing: Promise<void> | undefined;

  async function draw(file: File): Promise<void> {
    const picture = await createImageBitmap(file).catch(() => undefined);
    preview.hidden = !picture;
    pen.clearRect(0, 0, width, height);
    pen.imageSmoothingQuality = "high";
    if (picture) pen.drawImage(picture, 0, 0, width, height);
  }
  const setPicture = (file: File): void => {
    drawing = Promise.resolve(drawing).then(() => draw(file));
  };
  picker.onchange = () => picker.files?.[0] && setPicture(picker.files[0]);

  async function read(): Promise<tf.Tensor | undefined> {
    if (!drawing) return undefined;
    await drawing;
    if (preview.hidden) throw new Error(`The file for ${name} is not a picture that this browser can read.`);
    const rgba = tf.tensor(Float32Array.from(pen.getImageData(0, 0, width, height).data), {
      shape: [height, width, 4],
    });
    const colours = tf.slice(rgba, [0, 0, 0], [-1, -1, Math.max(channels, 3)]);
    const pixels = channels === 1 ? tf.reduceMean(colours, { axis: 2, keepDims: true }) : colours;
    const [low, high] = range.hidden ? (dtype === "int8" ? [-128, 127] : [0, 255]) : RANGES[range.value];
    const scaled = tf.add(tf.multiply(pixels, (high - low) / 255), low);
    const one = tf.reshape(channelsFirst ? tf.transpose(scaled, { perm: [2, 0, 1] }) : scaled, [1, ...sizes.slice(1)]);
    return tf.cast(tf.broadcastTo(one, sizes), dtype as tf.NumericDType);
  }
  const button = Object.assign(element("label", "Choose a picture", picker), { className: "button" });
  return { view: Object.assign(element("div", button, range, preview), { className: "controls" }), read, setPicture };
}

function parseNumbers(text: string, name: string, { shape, dtype }: tf.TensorSpec): tf.Tensor {
  const words = text.split(/[\s,;[\]]+/).filter(Boolean);
  const stray = words.find((word) => Number.isNaN(Number(word)));
  if (stray) throw new Error(`${name} takes numbers, but got "${stray}".`);
  // The numbers fill the last unknown axis.
  const sizes = shape ? sizesFor(shape, 1) : [1];
  const [open, least] = [(shape ?? [-1]).lastIndexOf(-1), sizes.reduce((a, b) => a * b, 1)];
  if (open >= 0) sizes[open] = words.length / least;
  if (open >= 0 ? words.length % least !== 0 : words.length !== least)
    throw new Error(`${name} takes ${open >= 0 ? "a multiple of " : ""}${least} numbers, but got ${words.length}.`);
  return tf.cast(tf.tensor(words.map(Number), { dtype: "float64", shape: sizes }), dtype as tf.NumericDType);
}

function typedControl(name: string, spec: tf.TensorSpec): InputControl {
  const isText = spec.dtype === "string";
  const box = Object.assign(element("textarea"), {
    ariaLabel: `${isText ? "A text" : "Numbers"} for ${name}`,
    placeholder: isText ? "Type a text" : "Type numbers, such as 1, 2.5, -3",
  });
  async function read(): Promise<tf.Tensor | undefined> {
    if (box.value.trim() === "") return undefined;
    return isText ? tf.fill(sizesFor(spec.shape, 1), box.value) : parseNumbers(box.value, name, spec);
  }
  return { view: box, read };
}

export function controlFor(name: string, spec: tf.TensorSpec): InputControl {
  const layout = spec.dtype === "string" ? undefined : pictureLayoutOf(spec.shape);
  return layout ? pictureControl(name, spec.dtype, layout) : typedControl(name, spec);
}
