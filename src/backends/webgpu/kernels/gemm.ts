// Matrix products, and with them convolutions and their gradients, whose operands are views that are never unfolded.
// A workgroup stages a slab of each operand in shared memory, and each thread keeps a tile of sums in registers.

import { formulaText } from "../../../compiler/schedule/describe.ts";
import { extentsOf } from "../../../compiler/schedule/epilogues.ts";
import { type Fused, writeOf } from "../../../compiler/schedule/fusion.ts";
import { peelView, type Value } from "../../../compiler/value.ts";
import { pinAll } from "../../../core/size.ts";
import { defineStore } from "./formulas.ts";
import { lanesFor, ShaderOperand } from "./operands.ts";
import { type Dispatch, repeat, Shader } from "./shader.ts";
import { lengthOf, type Side, SLAB_DEPTH, Slab } from "./slab.ts";

/** Rows, and then columns. */
type Tile = readonly [Side, Side];

/** About as many workgroups as keep a large GPU busy. */
export const BUSY_WORKGROUPS = 128;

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

export function gemmLaunches(kernel: Extract<Fused, { kind: "gemm" }>): Dispatch[] {
  const { value, store } = kernel;
  const [batch, rows, columns] = pinAll(extentsOf(value));
  const depth = value.sources[0].size / batch / rows;
  const tile = chooseTile(batch, rows, columns);
  const [down, across] = tile;
  const threads = down.threads * across.threads;

  const shader = new Shader(writeOf(kernel));
  const operandOf = (factor: Value, middle: number): ShaderOperand => {
    const { source, view } = peelView(factor);
    return new ShaderOperand(shader, { value: source, view }, [batch, middle]);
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
  // A loop, so that the epilogue is compiled once. Only this copy of the sums is indexed, and may leave the registers.
  const finish = `
    var sums = array(${eachSum((sum) => `${sum},`)});
    for (var i = 0u; i < ${16 * down.quads * across.quads}; i += ${lanes}) {
      let line = i / ${4 * across.quads};
      let row = aFirst + 4 * (aPlace + line / 4 * ${down.threads}) + line % 4;
      let column = bFirst + 4 * (bPlace + i / 4 % ${across.quads} * ${across.threads}) + i % 4;
      if (row < ${rowCount} && column < ${columnCount}) {
        let total = bitcast<vec4u>(sums[i / 4])${lanes === 4 ? "" : "[i % 4]"};
        ${defineStore(shader, store, lanes)}((batch * ${rowCount} + row) * ${columnCount} + column, total);
      }
    }`;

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
    ${finish}`;

  const sizes = `${batch > 1 ? `${batch} of ` : ""}${rows}x${depth} by ${depth}x${columns}`;
  const label = `gemm ${sizes}: ${formulaText(store.formula, "product")}`;
  return shader.finish(label, tiles, threads, body, `${a.declaration}\n${b.declaration}`);
}
