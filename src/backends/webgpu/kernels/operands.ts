// Addresses strided views from flat indices, a word at a time or four at once.

import type { ViewAccess } from "../../../compiler/schedule/body.ts";
import { axesOf, collapse, pinView, type View } from "../../../compiler/view.ts";
import { sizeOf } from "../../../core/shape.ts";
import { repeat, type Shader } from "./shader.ts";

/** How many consecutive indices a thread takes at once. With four, the first is a multiple of four. */
export type ThreadWidth = 1 | 4;

export const lanesFor = (count: number): ThreadWidth => (count % 4 === 0 ? 4 : 1);
export const typeOf = (lanes: ThreadWidth): string => (lanes === 1 ? "u32" : "vec4u");

/** The view's axes as consecutive groups of these sizes, and a last group of the rest. */
function groupAxes(view: View<number>, sizes: readonly number[]): View<number>[] {
  let end = 0;
  const groups = sizes.map((size) => {
    const start = end;
    while (sizeOf(view.shape.slice(start, end)) < size) end++;
    return axesOf(view, start, end);
  });
  return [...groups, axesOf(view, end)].map(collapse);
}

/** Gives the name of a function from a flat index to its offset. With `fixesSizes` the compiler can fold its divisions. */
function defineWalk(shader: Shader, { shape, strides }: View<number>, fixesSizes: boolean): string {
  const steps = shape.map((size, axis) => {
    const stride = strides[axis] === 0 || strides[axis] === 1 ? `${strides[axis]}u` : shader.uniform(strides[axis]);
    if (axis === 0) return `offset += rest * ${stride};`;
    // Operands of one shape share these, so that they also share the divisions.
    const length = fixesSizes ? `${size}u` : shader.once(`${shape} ${axis}`, () => shader.uniform(size));
    return `{ let outer = rest / ${length}; offset += (rest - outer * ${length}) * ${stride}; rest = outer; }`;
  });
  const body = `var rest = index; var offset = 0u; ${steps.reverse().join("\n")} return offset;`;
  return shader.define("walk", `(index: u32) -> u32 { ${body} }`);
}

/** A value in memory, or an iota, whose index space is cut into groups of axes that each take one flat index. */
export class ShaderOperand {
  readonly #shader: Shader;
  readonly #access: ViewAccess;
  readonly #groups: readonly View<number>[];
  readonly #offset: number;
  readonly #walks: readonly string[];
  readonly start: string;

  /** `sizes` are those of all groups but the last. */
  constructor(shader: Shader, access: ViewAccess, sizes: readonly number[] = [], fixesLastSizes = false) {
    this.#shader = shader;
    this.#access = access;
    const view = pinView(access.view);
    this.#offset = view.offset;
    this.#groups = groupAxes(view, sizes);
    this.#walks = this.#groups.map((group, i) => defineWalk(shader, group, fixesLastSizes && i === sizes.length));
    this.start = shader.uniform(view.offset);
  }

  offset(group: number, index: string): string {
    return `${this.#walks[group]}(${index})`;
  }

  /** Whether neighbours in this group are neighbours in memory. */
  isDense(group: number): boolean {
    return this.#groups[group].strides.at(-1) === 1;
  }

  /** The distance between the four lanes, unless they may wrap around the end of an axis. */
  #laneStep(group: number): number | undefined {
    const { shape, strides } = this.#groups[group];
    return (shape.at(-1) ?? 1) % 4 === 0 ? strides.at(-1) : undefined;
  }

  /** Whether four lanes along this group are always one aligned vector in memory. */
  hasQuads(group: number): boolean {
    const others = this.#groups.flatMap(({ strides }, i) => (i === group ? strides.slice(0, -1) : strides));
    return this.#laneStep(group) === 1 && [this.#offset, ...others].every((step) => step % 4 === 0);
  }

  #lanePosition(base: string, group: number, index: string, lane: number): string {
    const step = this.#laneStep(group);
    if (step === undefined) return `${base} + ${this.offset(group, `${index} + ${lane}`)}`;
    const distance = this.#shader.once(`${this.#walks[group]} step`, () => this.#shader.uniform(step));
    return `${base} + ${this.offset(group, index)} + ${lane} * ${distance}`;
  }

  word(position: string): string {
    const { value } = this.#access;
    return value.primitive.kind === "iota" ? `(${position})` : this.#shader.loadWord(value, position);
  }

  /** The lanes from `index` in one group. `base` is the start and the offsets of the other groups. */
  read(base: string, group: number, index: string, lanes: ThreadWidth): string {
    const { value } = this.#access;
    const first = `${base} + ${this.offset(group, index)}`;
    if (lanes === 1) return this.word(first);
    if (this.#laneStep(group) === 0) return `vec4u(${this.word(first)})`;
    if (this.hasQuads(group) && value.primitive.kind !== "iota") return this.#shader.loadQuad(value, first);
    return `vec4u(${repeat(4, (lane) => this.word(this.#lanePosition(base, group, index, lane)), ", ")})`;
  }

  /** Stores to the kernel's target, which this operand must be. It has one group. */
  write(index: string, lanes: ThreadWidth, value: string): string {
    const shader = this.#shader;
    const first = `${this.start} + ${this.offset(0, index)}`;
    if (lanes === 1) return `${shader.targetWord(first)} = ${value};`;
    if (this.hasQuads(0)) return shader.storeQuad(first, value);
    return repeat(
      4,
      (lane) => `${shader.targetWord(this.#lanePosition(this.start, 0, index, lane))} = ${value}[${lane}];`,
    );
  }
}
