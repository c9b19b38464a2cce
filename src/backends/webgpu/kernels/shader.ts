// Builds one kernel: its WGSL, the buffers that it binds, and its uniforms. Sizes, strides and constants are
// uniforms, so the text depends on the formula and the layout, and one pipeline serves many shapes.

import { bufferOf } from "../../../compiler/schedule/fusion.ts";
import { Value } from "../../../compiler/value.ts";
import { type DType, dtypes } from "../../../core/dtypes.ts";
import { indicesUpTo } from "../../../core/shape.ts";
import { withLibrary } from "./library.ts";

/** One dispatch. It binds its uniforms, then what it writes, and then what it reads. */
export interface Dispatch {
  /** What the profiler calls it. */
  readonly label: string;
  readonly code: string;
  readonly uniforms: readonly number[];
  readonly target: Value;
  readonly reads: readonly Value[];
  readonly workgroups: number;
}

/** WebGPU promises eight storage buffers, and one is the target. */
export const MAX_READS = 7;
/** The threads of a workgroup, where nothing else decides it. */
export const THREADS = 256;

/** On the device an element takes at least a word, since WGSL cannot store less. */
export const wordsOf = (dtype: DType, size: number): number => size * Math.ceil(dtypes[dtype].bytes / 4);

/** Memory that only the kernels of one primitive know of. */
export const scratch = (words: number): Value => new Value({ kind: "assemble", places: [] }, [], "int32", [words]);

/** Joins what `line` gives for each index up to `count`. */
export const repeat = (count: number, line: (index: number) => string, separator = "\n"): string =>
  indicesUpTo(count).map(line).join(separator);

interface Binding {
  readonly name: string;
  readonly value: Value;
  /** Whether some load takes four words at once. */
  isWide: boolean;
}

export class Shader {
  readonly #target: Value;
  readonly #uniforms: number[] = [];
  readonly #bindings = new Map<Value, Binding>();
  readonly #declarations: string[] = [];
  readonly #shared = new Map<string, string>();
  #storesWords = false;

  constructor(target: Value) {
    this.#target = bufferOf(target);
  }

  /** A `u32` uniform. Negative strides wrap around, and so come out right in sums. */
  uniform(value: number): string {
    return `given.n${this.#uniforms.push(value >>> 0) - 1}`;
  }

  /** Declares a function, and gives its name. */
  define(stem: string, rest: string): string {
    const name = `${stem}${this.#declarations.length}`;
    this.#declarations.push(`fn ${name}${rest}`);
    return name;
  }

  /** What `make` gave for this key the first time. */
  once(key: string, make: () => string): string {
    return this.#shared.get(key) ?? (this.#shared.set(key, make()).get(key) as string);
  }

  #bind(value: Value): Binding {
    const buffer = bufferOf(value);
    const binding = this.#bindings.get(buffer) ?? {
      name: `source${this.#bindings.size}`,
      value: buffer,
      isWide: false,
    };
    this.#bindings.set(buffer, binding);
    return binding;
  }

  loadWord(value: Value, position: string): string {
    return `${this.#bind(value).name}Word(${position})`;
  }

  /** Four words from a position that is a multiple of four. */
  loadQuad(value: Value, position: string): string {
    return `${Object.assign(this.#bind(value), { isWide: true }).name}Quad(${position})`;
  }

  /** A word of the target, to read or to assign to. */
  targetWord(position: string): string {
    this.#storesWords = true;
    return `result[${position}]`;
  }

  storeQuad(position: string, quad: string): string {
    return `storeQuad(${position}, ${quad});`;
  }

  #targetCode(): string {
    const store = this.#storesWords ? repeat(4, (i) => `result[at + ${i}] = quad[${i}];`) : "result[at / 4] = quad;";
    return `@group(0) @binding(1) var<storage, read_write> result: array<${this.#storesWords ? "u32" : "vec4u"}>;
      fn storeQuad(at: u32, quad: vec4u) { ${store} }`;
  }

  /** A storage buffer that holds some of the bindings, each from its own start. */
  #sourceCode(members: readonly Binding[], starts: readonly number[], slot: number): string {
    const isWide = members.some((member) => member.isWide);
    const loads = members.map(({ name }, i) => {
      const at = `let at = position${i === 0 ? "" : ` + ${this.uniform(starts[i])}`};`;
      if (!isWide) return `fn ${name}Word(position: u32) -> u32 { ${at} return buffer${slot}[at]; }`;
      return `fn ${name}Word(position: u32) -> u32 { ${at} return buffer${slot}[at / 4][at % 4]; }
        fn ${name}Quad(position: u32) -> vec4u { ${at} return buffer${slot}[at / 4]; }`;
    });
    return `@group(0) @binding(${2 + slot}) var<storage> buffer${slot}: array<${isWide ? "vec4u" : "u32"}>;
      ${loads.join("\n")}`;
  }

  /**
   * The launches that run `body` in each thread, where it sees `workgroup` and `thread`. There may be more workgroups
   * than were asked for. A kernel that reads too many buffers comes after copies of its smallest ones into one.
   */
  finish(label: string, workgroups: number, threads: number, body: string, variables = ""): Dispatch[] {
    const bindings = [...this.#bindings.values()];
    const sizeOf = ({ value }: Binding): number => wordsOf(value.dtype, value.size);
    const joined =
      bindings.length > MAX_READS ? bindings.toSorted((a, b) => sizeOf(b) - sizeOf(a)).slice(MAX_READS - 1) : [];
    const separate = bindings.filter((binding) => !joined.includes(binding));
    const sources = separate.map((binding, slot) => this.#sourceCode([binding], [0], slot));
    const reads = separate.map(({ value }) => value);
    const copies: Dispatch[] = [];
    if (joined.length > 0) {
      const starts = [0];
      for (const [i, binding] of joined.entries()) starts.push(starts[i] + 4 * Math.ceil(sizeOf(binding) / 4));
      const whole = scratch(starts[joined.length]);
      sources.push(this.#sourceCode(joined, starts, reads.push(whole) - 1));
      for (const [i, { value }] of joined.entries()) copies.push(...copyLaunches(value, whole, starts[i]));
    }

    const code = withLibrary(`
      struct Given { ${repeat(this.#uniforms.length, (i) => `n${i}: u32`, ", ")} }
      @group(0) @binding(0) var<uniform> given: Given;
      ${[this.#targetCode(), ...sources, variables, ...this.#declarations].join("\n")}
      @compute @workgroup_size(${threads})
      fn main(
        @builtin(workgroup_id) place: vec3u,
        @builtin(num_workgroups) grid: vec3u,
        @builtin(local_invocation_index) thread: u32,
      ) {
        let workgroup = place.y * grid.x + place.x;
        ${body}
      }`);
    return [...copies, { label, code, uniforms: this.#uniforms, target: this.#target, reads, workgroups }];
  }

  /** As `finish`, for threads that work alone: `body` runs once for each `item` up to `count`. */
  forEach(label: string, count: number, body: string): Dispatch[] {
    const guarded = `let item = workgroup * ${THREADS} + thread;
      if (item >= ${this.uniform(count)}) { return; }
      ${body}`;
    return this.finish(label, Math.ceil(count / THREADS), THREADS, guarded);
  }
}

export function copyLaunches(source: Value, target: Value, start: number): Dispatch[] {
  const shader = new Shader(target);
  const words = wordsOf(source.dtype, source.size);
  const copy = shader.storeQuad(`${shader.uniform(start)} + 4 * item`, shader.loadQuad(source, "4 * item"));
  return shader.forEach(`copy ${words}`, Math.ceil(words / 4), copy);
}
