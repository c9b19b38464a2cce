// Matrix products, and with them convolutions and their gradients, whose operands are views that are never unfolded.
// A workgroup stages a slab of each operand in shared memory, and each thread keeps a tile of sums in registers.

import { formulaText } from "../../../compiler/schedule/describe.ts";
import { extentsOf } from "../../../compiler/schedule/epilogues.ts";
import { type Fused, writeOf } from "../../../compiler/schedule/fusion.ts";
import { peelView, type Value } from "../../../compiler/value.ts";
import { defineStore } from "./formulas.ts";
import { lanesFor, Operand } from "./operands.ts";
import { type Launch, repeat, Shader } from "./shader.ts";

/** Along rows or columns, each of `threads` threads has `quads` runs of four. */
interface Side {
  readonly threads: number;
  readonly quads: number;
}

/** Rows, and then columns. */
type Tile = readonly [Side, Side];

/** The depth of a slab. The two slabs of the largest tile take 13 KB, and WebGPU promises 16. */
export const SLAB_DEPTH = 16;
/** About as many workgroups as keep a large GPU busy. */
export const BUSY_WORKGROUPS = 128;

const lengthOf = ({ threads, quads }: Side): number => 4 * threads * quads;

export const countTiles = ([down, across]: Tile, batch: number, rows: number, columns: number): number =>
  batch * Math.ceil(rows / lengthOf(down)) * Math.ceil(columns / lengthOf(across));

/** The largest tile that gives enough workgroups and wastes little. A larger one loads less for each product. */
export function chooseTile(batch: number, rows: number, columns: number): Tile {
  const side = (threads: number, quads = 1): Side => ({ threads, quads });
  const covering = (length: number, most: number): Side =>
    side(Math.min(most, 2 ** Math.ceil(Math.log2(Math.ceil(length / 4)))));
  if (columns <= 16) return [covering(rows, 32), covering(columns, 4)];
  if (rows <= 16) return [covering(rows, 4), covering(columns, 32)];
  const large: Tile[] = [
    [side(16, 2), side(8, 2)],
    [side(16), side(16)],
    [side(16, 2), side(8)],
  ];
  const suits = (tile: Tile): boolean => {
    const tiles = countTiles(tile, batch, rows, columns);
    return tiles >= BUSY_WORKGROUPS && tiles * lengthOf(tile[0]) * lengthOf(tile[1]) <= 1.25 * batch * rows * columns;
  };
  return large.find(suits) ?? [side(8), side(8)];
}

const BATCH = 0;

/** One operand, as `[batch, its side, depth]` in either order of the last two. */
interface Factor {
  readonly name: string;
  readonly operand: Operand;
  readonly sideGroup: number;
  readonly depthGroup: number;
  readonly side: Side;
  readonly length: number;
}

/**
 * An operand's slab in shared memory. It is made of blocks of 4 by 4, each of four vectors that run the way the
 * operand's memory does. So loads coalesce, and transposing is only a matter of naming registers.
 */
class Slab {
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

  /** Past the end of the side any element will do, since its sums are not stored. Past the depth it must be zero. */
  #fetch(base: string, along: string, depth: string, length: string): string {
    const { operand, depthGroup, sideGroup } = this.#factor;
    const deep = (index: string): string => `${base} + ${operand.offset(depthGroup, `min(${index}, depth - 1)`)}`;
    const guarded = (index: string, value: string, zero: string): string =>
      `select(${zero}, ${value}, ${index} < depth)`;
    const byLane = (word: (lane: number) => string): string => `vec4u(${repeat(4, word, ", ")})`;
    if (this.#isAlongDepth) {
      return operand.hasQuads(depthGroup)
        ? guarded(depth, operand.read(base, depthGroup, `min(${depth}, depth - 4)`, 4), "vec4u()")
        : byLane((lane) => guarded(`${depth} + ${lane}`, operand.word(deep(`${depth} + ${lane}`)), "0u"));
    }
    const quad = operand.hasQuads(sideGroup)
      ? operand.read(deep(depth), sideGroup, `min(${along}, ${length} - 4)`, 4)
      : byLane((lane) => operand.read(deep(depth), sideGroup, `min(${along} + ${lane}, ${length} - 1)`, 1));
    return guarded(depth, quad, "vec4u()");
  }

  /** What each thread does before the loop over slabs, and what it does to fill each. */
  staging(shader: Shader, threads: number): { setup: string; fill: string } {
    const { name, operand, sideGroup } = this.#factor;
    const length = shader.uniform(this.#factor.length);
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
      const fetched = this.#fetch(base, `${name}First + ${along}`, `done + ${depth}`, length);
      const store = `${name}Slab[${line} * ${this.#pitch} + ${along} / 4] = bitcast<vec4f>(${fetched});`;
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

export function gemmLaunches(kernel: Extract<Fused, { kind: "gemm" }>): Launch[] {
  const { value, store } = kernel;
  const [batch, rows, columns] = extentsOf(value);
  const depth = value.sources[0].size / batch / rows;
  const tile = chooseTile(batch, rows, columns);
  const [down, across] = tile;
  const threads = down.threads * across.threads;

  const shader = new Shader(writeOf(kernel));
  const operandOf = (factor: Value, middle: number): Operand => {
    const { source, view } = peelView(factor);
    return new Operand(shader, { value: source, view }, [batch, middle]);
  };
  const [left, right] = [operandOf(value.sources[0], rows), operandOf(value.sources[1], depth)];
  const a = new Slab({ name: "a", operand: left, sideGroup: 1, depthGroup: 2, side: down, length: rows });
  const b = new Slab({ name: "b", operand: right, sideGroup: 2, depthGroup: 1, side: across, length: columns });
  const staged = [a, b].map((slab) => slab.staging(shader, threads));

  const eachSum = (line: (sum: string, row: number, quad: number) => string): string =>
    repeat(4 * down.quads, (row) => repeat(across.quads, (quad) => line(`sum${row}_${quad}`, row, quad)));
  const multiply = (step: number): string =>
    eachSum(
      (sum, row, quad) =>
        `${sum} = fma(vec4f(${a.element(row >> 2, row % 4, step)}), ${b.vector(quad, step)}, ${sum});`,
    );

  const lanes = lanesFor(columns);
  const [rowCount, columnCount] = [shader.uniform(rows), shader.uniform(columns)];
  const storeLanes = defineStore(shader, store, lanes);
  const finish = shader.define(
    "finish",
    `(batch: u32, row: u32, column: u32, sums: vec4u) {
      if (row >= ${rowCount}) { return; }
      for (var lane = 0u; lane < 4 && column + lane < ${columnCount}; lane += ${lanes}) {
        ${storeLanes}((batch * ${rowCount} + row) * ${columnCount} + column + lane, sums${lanes === 4 ? "" : "[lane]"});
      }
    }`,
  );
  const finishSum = (sum: string, row: number, quad: number): string =>
    `${finish}(batch, aFirst + 4 * aPlace + ${4 * (row >> 2) * down.threads + (row % 4)},
      bFirst + 4 * bPlace + ${4 * quad * across.threads}, bitcast<vec4u>(${sum}));`;

  const tiles = countTiles(tile, batch, rows, columns);
  const tilesDown = shader.uniform(Math.ceil(rows / lengthOf(down)));
  const tilesAcross = shader.uniform(Math.ceil(columns / lengthOf(across)));
  const body = `
    if (workgroup >= ${shader.uniform(tiles)}) { return; }
    let depth = ${shader.uniform(depth)};
    let batch = workgroup / ${tilesAcross} / ${tilesDown};
    let aFirst = workgroup / ${tilesAcross} % ${tilesDown} * ${lengthOf(down)};
    let bFirst = workgroup % ${tilesAcross} * ${lengthOf(across)};
    let aPlace = thread / ${across.threads};
    let bPlace = thread % ${across.threads};
    ${staged.map(({ setup }) => setup).join("\n")}
    ${eachSum((sum) => `var ${sum} = vec4f();`)}
    for (var done = 0u; done < depth; done += ${SLAB_DEPTH}) {
      ${staged.map(({ fill }) => fill).join("\n")}
      workgroupBarrier();
      for (var level = 0u; level < ${SLAB_DEPTH}; level += 4) {
        ${a.loadBlocks}
        ${b.loadBlocks}
        ${repeat(4, multiply)}
      }
      workgroupBarrier();
    }
    ${eachSum(finishSum)}`;

  const sizes = `${batch > 1 ? `${batch} of ` : ""}${rows}x${depth} by ${depth}x${columns}`;
  const label = `gemm ${sizes}: ${formulaText(store.formula, "product")}`;
  return shader.finish(label, tiles, threads, body, `${a.declaration}\n${b.declaration}`);
}
