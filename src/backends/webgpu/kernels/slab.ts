// How a product's operands get from memory to registers, by way of a workgroup's shared memory.

import { type ShaderOperand, typeOf } from "./operands.ts";
import { repeat, type Shader } from "./shader.ts";

/** Along rows or columns, each of `threads` threads has `quads` runs of four. */
export interface Side {
  readonly threads: number;
  readonly quads: number;
}

export const lengthOf = ({ threads, quads }: Side): number => 4 * threads * quads;

/** The depth of a slab. The two slabs of the largest tile take 13 KB, and WebGPU promises 16. */
export const SLAB_DEPTH = 16;

const BATCH = 0;

/** One operand, as `[batch, its side, depth]` in either order of the last two. */
interface Factor {
  readonly name: string;
  readonly operand: ShaderOperand;
  readonly sideGroup: number;
  readonly depthGroup: number;
  readonly side: Side;
  readonly length: number;
}

/**
 * An operand's slab in shared memory. It is made of blocks of 4 by 4, each of four vectors that run the way the
 * operand's memory does. So loads coalesce, and transposing is only a matter of naming registers.
 * Its code uses the kernel's `batch`, `depth`, `done` and `level`, and for the name `a`, its `aFirst` and `aPlace`.
 */
export class Slab {
  readonly #factor: Factor;
  readonly #isAlongDepth: boolean;
  /** Blocks along the side. */
  readonly #width: number;
  /** One more than the width, which spreads a column of vectors over the banks. */
  readonly #pitch: number;

  constructor(factor: Factor) {
    const { operand, depthGroup, sideGroup, side } = factor;
    this.#factor = factor;
    this.#isAlongDepth = operand.isDense(depthGroup) && (operand.hasQuads(depthGroup) || !operand.hasQuads(sideGroup));
    this.#width = lengthOf(side) / 4;
    this.#pitch = this.#width + 1;
  }

  get declaration(): string {
    return `var<workgroup> ${this.#factor.name}Slab: array<vec4f, ${SLAB_DEPTH * this.#pitch}>;`;
  }

  /**
   * Gives the name of a function that loads one vector. Past the end of the side any element will do, since its sums
   * are not stored. Past the depth it must be zero.
   */
  #defineFetch(shader: Shader, length: string): string {
    const { operand, depthGroup, sideGroup } = this.#factor;
    const isWide = operand.hasQuads(this.#isAlongDepth ? depthGroup : sideGroup);
    const [lanes, lane] = isWide ? [4 as const, ""] : [1 as const, " + lane"];
    const level = this.#isAlongDepth ? `level${lane}` : "level";
    const read = this.#isAlongDepth
      ? operand.read("base", depthGroup, `min(${level}, depth - ${lanes})`, lanes)
      : operand.read(
          `base + ${operand.offset(depthGroup, "min(level, depth - 1)")}`,
          sideGroup,
          `min(along${lane}, ${length} - ${lanes})`,
          lanes,
        );
    const guarded = `select(${typeOf(lanes)}(), ${read}, ${level} < depth)`;
    const load = isWide ? `quad = ${guarded};` : `for (var lane = 0u; lane < 4; lane++) { quad[lane] = ${guarded}; }`;
    const body = `var quad: vec4u; ${load} return bitcast<vec4f>(quad);`;
    return shader.define("fetch", `(base: u32, along: u32, level: u32, depth: u32) -> vec4f { ${body} }`);
  }

  /** What each thread does before the loop over slabs, and what it does to fill each. */
  staging(shader: Shader, threads: number): { setup: string; fill: string } {
    const { name, operand, sideGroup } = this.#factor;
    const length = shader.uniform(this.#factor.length);
    const fetch = this.#defineFetch(shader, length);
    const vectors = SLAB_DEPTH * this.#width;
    const [setup, fill]: string[][] = [[], []];
    for (let first = 0; first < vectors; first += threads) {
      const [index, base] = [`(thread + ${first})`, `${name}Base${first}`];
      const [along, depth] = this.#isAlongDepth
        ? [`(${index} / ${SLAB_DEPTH / 4})`, `(${index} % ${SLAB_DEPTH / 4} * 4)`]
        : [`(${index} % ${this.#width} * 4)`, `(${index} / ${this.#width})`];
      const line = this.#isAlongDepth ? `(${depth} + ${along} % 4)` : depth;
      const own = this.#isAlongDepth ? operand.offset(sideGroup, `min(${name}First + ${along}, ${length} - 1)`) : "0";
      setup.push(`let ${base} = ${operand.start} + ${operand.offset(BATCH, "batch")} + ${own};`);
      const fetched = `${fetch}(${base}, ${name}First + ${along}, done + ${depth}, depth)`;
      const store = `${name}Slab[${line} * ${this.#pitch} + ${along} / 4] = ${fetched};`;
      fill.push(first + threads > vectors ? `if (${index} < ${vectors}) { ${store} }` : store);
    }
    return { setup: setup.join("\n"), fill: fill.join("\n") };
  }

  /** Brings this thread's blocks at depth `level` into registers. */
  get loadBlocks(): string {
    const { name, side } = this.#factor;
    const at = (quad: number, line: number): string =>
      `(level + ${line}) * ${this.#pitch} + ${name}Place + ${quad * side.threads}`;
    return repeat(side.quads, (quad) =>
      repeat(4, (line) => `let ${name}${quad}_${line} = ${name}Slab[${at(quad, line)}];`),
    );
  }

  /** An element of a block that is in registers. */
  element(quad: number, along: number, depth: number): string {
    const [line, lane] = this.#isAlongDepth ? [along, depth] : [depth, along];
    return `${this.#factor.name}${quad}_${line}[${lane}]`;
  }

  /** The four elements of such a block at one depth. */
  vector(quad: number, depth: number): string {
    if (!this.#isAlongDepth) return `${this.#factor.name}${quad}_${depth}`;
    return `vec4f(${repeat(4, (along) => this.element(quad, along, depth), ", ")})`;
  }
}
