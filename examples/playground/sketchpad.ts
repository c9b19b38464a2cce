import { SIDE } from "./digits.ts";

const INK_WIDTH = 20;
/** MNIST's digits were fitted into a box of this side, and then centred by their mass. */
const BOX_SIDE = 20;

/** A canvas to draw on, with a mouse, a pen or a finger. */
export class Sketchpad {
  readonly #pen: CanvasRenderingContext2D;
  #points: [x: number, y: number][] = [];

  constructor(canvas: HTMLCanvasElement, onChange: () => void) {
    this.#pen = canvas.getContext("2d") as CanvasRenderingContext2D;
    Object.assign(this.#pen, { strokeStyle: "white", lineWidth: INK_WIDTH, lineCap: "round" });
    const extend = ({ offsetX, offsetY }: PointerEvent, isNewStroke: boolean): void => {
      const scale = canvas.width / canvas.clientWidth;
      const point: [number, number] = [offsetX * scale, offsetY * scale];
      this.#pen.beginPath();
      this.#pen.moveTo(...(isNewStroke ? point : (this.#points.at(-1) ?? point)));
      this.#pen.lineTo(...point);
      this.#pen.stroke();
      this.#points.push(point);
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

  get isEmpty(): boolean {
    return this.#points.length === 0;
  }

  clear(): void {
    this.#points = [];
    this.#pen.clearRect(0, 0, this.#pen.canvas.width, this.#pen.canvas.height);
  }

  /** The drawing as MNIST would have it: 28 x 28 values in 0..1. */
  pixels(): Float32Array {
    const [[left, right], [top, bottom]] = [0, 1].map((axis) => {
      const positions = this.#points.map((point) => point[axis]);
      return [Math.min(...positions), Math.max(...positions)];
    });
    const scale = BOX_SIDE / (Math.max(right - left, bottom - top) + INK_WIDTH);
    const [x, y] = [(SIDE - scale * (left + right)) / 2, (SIDE - scale * (top + bottom)) / 2];
    const [massX, massY] = centreOfMass(this.#shrink(scale, x, y));
    return this.#shrink(scale, x + SIDE / 2 - massX, y + SIDE / 2 - massY);
  }

  #shrink(scale: number, x: number, y: number): Float32Array {
    const { canvas } = this.#pen;
    const small = new OffscreenCanvas(SIDE, SIDE).getContext("2d") as OffscreenCanvasRenderingContext2D;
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
