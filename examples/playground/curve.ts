/** The plot's margins, in CSS pixels. */
const [LEFT, TOP, RIGHT, BOTTOM] = [36, 10, 10, 24];
/** An untrained classifier of ten classes has a loss of ln 10, about 2.3. */
const [MAX_LOSS, LOSS_TICK] = [2.5, 0.5];
const SMOOTHING = 0.2;

/** Plots the loss of each step, with a moving average over it. */
export class LossCurve {
  readonly #canvas: HTMLCanvasElement;
  readonly #losses: number[] = [];
  readonly #averages: number[] = [];
  #plannedSteps = 100;

  constructor(canvas: HTMLCanvasElement) {
    this.#canvas = canvas;
    new ResizeObserver(() => this.#draw()).observe(canvas);
    matchMedia("(prefers-color-scheme: dark)").onchange = () => this.#draw();
  }

  get steps(): number {
    return this.#losses.length;
  }

  get average(): number {
    return this.#averages[this.steps - 1];
  }

  makeRoomFor(steps: number): void {
    this.#plannedSteps = this.steps + steps;
    this.#draw();
  }

  add(loss: number): void {
    this.#averages.push(this.steps === 0 ? loss : this.average + SMOOTHING * (loss - this.average));
    this.#losses.push(loss);
    this.#draw();
  }

  #draw(): void {
    const canvas = this.#canvas;
    const { clientWidth: width, clientHeight: height } = canvas;
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    const pen = canvas.getContext("2d") as CanvasRenderingContext2D;
    const style = getComputedStyle(canvas);
    const x = (step: number): number => LEFT + (step / this.#plannedSteps) * (width - LEFT - RIGHT);
    const y = (loss: number): number => height - BOTTOM - Math.min(loss / MAX_LOSS, 1) * (height - BOTTOM - TOP);
    const line = (points: readonly (readonly [number, number])[], color: string, lineWidth: number): void => {
      Object.assign(pen, { strokeStyle: style.getPropertyValue(color), lineWidth, lineJoin: "round" }).beginPath();
      for (const [step, loss] of points) pen.lineTo(x(step), y(loss));
      pen.stroke();
    };

    pen.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(pen, {
      font: `12px ${style.fontFamily}`,
      fillStyle: style.getPropertyValue("--muted"),
      textAlign: "right",
    });
    for (let loss = 0; loss <= MAX_LOSS; loss += LOSS_TICK) {
      line(
        [0, this.#plannedSteps].map((step) => [step, loss]),
        "--line",
        1,
      );
      pen.fillText(loss.toFixed(1), LEFT - 8, y(loss) + 4);
    }
    if (this.steps > 0) pen.fillText(`${this.#plannedSteps} steps`, width - RIGHT, height - 4);
    line(
      this.#losses.map((loss, step) => [step + 1, loss]),
      "--accent-faint",
      1.5,
    );
    line(
      this.#averages.map((loss, step) => [step + 1, loss]),
      "--accent",
      2.5,
    );
  }
}
