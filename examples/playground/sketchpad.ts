import { SIDE } from "./digits.ts";

const INK_WIDTH = 20;
/** MNIST's digits were fitted into a box of this side, and then centred by their mass. */
const BOX_SIDE = 20;

const smallPen = () => new OffscreenCanvas(SIDE, SIDE).getContext("2d") as OffscreenCanvasRenderingContext2D;

/** A canvas to draw on, with a mouse, a pen or a finger. */
export class Sketchpad {
  readonly #pen: CanvasRenderingContext2D;
  readonly #onChange: () => void;
  #last: [x: number, y: number] = [0, 0];

  constructor(canvas: HTMLCanvasElement, onChange: () => void) {
    this.#onChange = onChange;
    this.#pen = canvas.getContext("2d", { willReadFrequently: true }) as CanvasRenderingContext2D;
    Object.assign(this.#pen, { strokeStyle: "white", lineWidth: INK_WIDTH, lineCap: "round" });
    const extend = ({ offsetX, offsetY }: PointerEvent, isNewStroke: boolean): void => {
      const scale = canvas.width / canvas.clientWidth;
      const point: [number, number] = [offsetX * scale, offsetY * scale];
      this.#pen.beginPath();
      this.#pen.moveTo(...(isNewStroke ? point : this.#last));
      this.#pen.lineTo(...point);
      this.#pen.stroke();
      this.#last = point;
      onChange();
    };
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      extend(event, true);
    };
    canvas.onpointermove = (event) => {
      if (canvas.hasPointerCapture(event.pointerId)) extend(event, false);
    };
  }

  clear(): void {
    this.#pen.clearRect(0, 0, this.#pen.canvas.width, this.#pen.canvas.height);
    this.#onChange();
  }

  /** Replaces the drawing with a digit of MNIST. */
  paste(pixels: Float32Array): void {
    const small = smallPen();
    const image = small.createImageData(SIDE, SIDE);
    for (const [pixel, ink] of pixels.entries()) image.data.set([255, 255, 255, 255 * ink], 4 * pixel);
    small.putImageData(image, 0, 0);
    const { width, height } = this.#pen.canvas;
    this.#pen.clearRect(0, 0, width, height);
    this.#pen.drawImage(small.canvas, 0, 0, width, height);
    this.#onChange();
  }

  /** The box around the ink. It is read from the canvas, since a stroke may leave the pad. */
  #inkBox(): { left: number; right: number; top: number; bottom: number } | undefined {
    const { width, height } = this.#pen.canvas;
    const { data } = this.#pen.getImageData(0, 0, width, height);
    let [left, right, top, bottom] = [width, 0, height, 0];
    for (let pixel = 0; pixel < width * height; pixel++) {
      if (data[4 * pixel + 3] < 64) continue;
      const [x, y] = [pixel % width, Math.floor(pixel / width)];
      [left, right] = [Math.min(left, x), Math.max(right, x + 1)];
      [top, bottom] = [Math.min(top, y), y + 1];
    }
    return left < right ? { left, right, top, bottom } : undefined;
  }

  /** The drawing as MNIST would have it: 28 x 28 values in 0..1. An empty pad gives nothing. */
  pixels(): Float32Array | undefined {
    const box = this.#inkBox();
    if (!box) return undefined;
    const { left, right, top, bottom } = box;
    const scale = BOX_SIDE / Math.max(right - left, bottom - top);
    const [x, y] = [(SIDE - scale * (left + right)) / 2, (SIDE - scale * (top + bottom)) / 2];
    const [massX, massY] = centreOfMass(this.#shrink(scale, x, y));
    return this.#shrink(scale, x + SIDE / 2 - massX, y + SIDE / 2 - massY);
  }

  #shrink(scale: number, x: number, y: number): Float32Array {
    const { canvas } = this.#pen;
    const small = smallPen();
    small.imageSmoothingQuality = "high";
    small.drawImage(canvas, x, y, scale * canvas.width, scale * canvas.height);
    const { data } = small.getImageData(0, 0, SIDE, SIDE);
    return Float32Array.from({ length: SIDE * SIDE }, (_, pixel) => data[4 * pixel + 3] / 255);
  }
}

function centreOfMass(pixels: Float32Array): [x: number, y: number] {
  const mean = (position: (pixel: number) => number): number =>
    0.5 + pixels.reduce((sum, ink, pixel) => sum + ink * position(pixel), 0) / pixels.reduce((sum, ink) => sum + ink);
  return [mean((pixel) => pixel % SIDE), mean((pixel) => Math.floor(pixel / SIDE))];
}
