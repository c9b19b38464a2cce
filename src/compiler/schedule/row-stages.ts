// Cuts a computation on rows into the stages of a rowwise kernel. A row is swept once for each reduction that has to wait
// for another, and a value that a later sweep needs is kept in a temporary.

import type { DType } from "../../core/dtypes.ts";
import type { Dims } from "../../core/shape.ts";
import type { Size } from "../../core/size.ts";
import type { ReduceOp } from "../primitives.ts";
import { highWordOf, type Term } from "../templates/formula.ts";
import type { RandomStage, RowReduction, Store, SweepStage } from "../templates/rowwise.ts";
import { alongOf } from "../templates/sweep.ts";

/** One of the kernel's buffers, with a stride for each batch axis, then for the rows, and then for the columns. */
export interface Access {
  readonly buffer: number;
  readonly dtype: DType | "iota";
  readonly offset: Size;
  readonly strides: Dims;
}

/** The right operand of a product, in panels of `vectors` vectors. */
export interface Panels extends Access {
  readonly panelStride: Size;
  readonly vectors: number;
}

export interface Temporary {
  readonly temporary: number;
  readonly dtype: DType;
  /** Whether it has one element for each row. */
  readonly perRow: boolean;
  /** Whether it holds random words, whose rows have no gaps between them. */
  readonly isRandom: boolean;
}

type Operation =
  | { readonly kind: "load"; readonly access: Access }
  /** A term of a formula. A constant brings the `parameters` that it is named in. */
  | { readonly kind: "term"; readonly term: Term; readonly parameters?: Readonly<Record<string, number>> }
  | { readonly kind: "reduce"; readonly op: ReduceOp }
  /** See `RandomStage`. */
  | { readonly kind: "random"; readonly operands: readonly [key: Access, counter: Access, position: Access] }
  | { readonly kind: "product"; readonly left: Access; readonly right: Panels; readonly depth: Size };

/** A value at each row and column. */
export class RowNode {
  readonly operation: Operation;
  readonly dtype: DType;
  readonly args: readonly RowNode[];
  /** Whether it is the same in all the columns. */
  readonly perRow: boolean;
  /** How many sweeps must end before it can be computed. */
  readonly phase: number;

  constructor(operation: Operation, dtype: DType, args: readonly RowNode[] = []) {
    const { kind } = operation;
    this.operation = operation;
    this.dtype = dtype;
    this.args = args;
    this.perRow =
      kind === "load"
        ? operation.access.strides.at(-1) === 0
        : kind === "reduce" || (kind === "term" && args.every((arg) => arg.perRow));
    this.phase = Math.max(0, ...args.map((arg) => arg.phase)) + (kind === "reduce" ? 1 : 0);
  }
}

/** What the kernel writes: a node, or its product with a matrix of `width` columns. */
export interface RowResult {
  readonly node: RowNode;
  readonly access: Access;
  readonly product?: { readonly right: Panels; readonly width: Size; readonly sumsRows: boolean };
}

export type ScheduledStage = { readonly operands: readonly (Access | Panels | Temporary)[] } & (
  | Omit<SweepStage, "unroll" | "isLong">
  | RandomStage
  | { readonly kind: "product"; readonly sumsRows: boolean; readonly depth: Size; readonly width: Size }
);

/** The index space of a rowwise kernel. */
export interface RowSpace {
  readonly batch: Dims;
  readonly rows: Size;
  readonly columns: Size;
  /** See `RowwiseSpec`. */
  readonly across: boolean;
}

/** It is plain data, so equal kernels have the same JSON. */
export interface RowwiseKernel extends RowSpace {
  readonly stages: readonly ScheduledStage[];
  readonly constants: Readonly<Record<string, number>>;
}

/** The roots and what they depend on, each after its arguments. It looks behind a node only if `enters` says so. */
function reach(roots: readonly RowNode[], enters: (node: RowNode) => boolean = () => true): Set<RowNode> {
  const found = new Set<RowNode>();
  const visit = (node: RowNode): void => {
    if (found.has(node)) return;
    if (enters(node)) node.args.forEach(visit);
    found.add(node);
  };
  roots.forEach(visit);
  return found;
}

const applies = ({ operation }: RowNode, ...ops: Term["op"][]): boolean =>
  operation.kind === "term" && ops.includes(operation.term.op);

/** Whether it is `exp(x - max(x))` in float32. */
function isDecaying(node: RowNode): boolean {
  if (node.dtype !== "float32" || !applies(node, "exp") || !applies(node.args[0], "sub")) return false;
  const [x, { operation, args }] = node.args[0].args;
  return operation.kind === "reduce" && operation.op === "max" && args[0] === x;
}

class Stager {
  readonly stages: ScheduledStage[] = [];
  readonly constants: Record<string, number> = {};
  readonly #space: RowSpace;
  readonly #homes = new Map<RowNode, Temporary>();

  constructor(space: RowSpace) {
    this.#space = space;
  }

  #newHome(node: RowNode): Temporary {
    const isRandom = node.operation.kind === "random";
    const home = { temporary: this.#homes.size, dtype: node.dtype, perRow: node.perRow, isRandom };
    this.#homes.set(node, home);
    return home;
  }

  /** Whether a sweep of elements has to work for the node, as it does to gather an operand that is not dense. */
  #takesWork(node: RowNode): boolean {
    const { operation } = node;
    if (node.perRow || this.#homes.has(node)) return false;
    if (operation.kind !== "load") return operation.kind === "term";
    const { dtype, strides } = operation.access;
    return dtype !== "iota" && alongOf(strides.at(this.#space.across ? -2 : -1) as Size) === "strided";
  }

  /** Adds a sweep. Each of `kept` gets a temporary. */
  #sweep(kind: SweepStage["kind"], written: readonly RowResult[], kept: readonly RowNode[]): void {
    if (written.length + kept.length === 0) return;
    const [formula, operands]: [Term[], (Access | Temporary)[]] = [[], []];
    const terms = new Map<RowNode, number>();
    const describe = (node: RowNode): Term => {
      const { operation } = node;
      const source = this.#homes.get(node) ?? (operation.kind === "load" && operation.access);
      if (source) return { op: "operand", index: operands.push(source) - 1 };
      const { term, parameters = {} } = operation as Extract<Operation, { kind: "term" }>;
      if ("from" in term) return { ...term, args: node.args.map(termOf), decays: isDecaying(node) };
      if (term.op !== "parameter") return term;
      const name = `constant${Object.keys(this.constants).length}`;
      this.constants[name] = parameters[term.name];
      if (highWordOf(term.name) in parameters) this.constants[highWordOf(name)] = parameters[highWordOf(term.name)];
      return { ...term, name };
    };
    const termOf = (node: RowNode): number =>
      terms.get(node) ?? (terms.set(node, formula.push(describe(node)) - 1).get(node) as number);

    const stores = written.map(
      ({ node, access }): Store => ({ term: termOf(node), operand: operands.push(access) - 1 }),
    );
    const reductions: RowReduction[] = [];
    const keptTerms = kept.map((node) => termOf(node.operation.kind === "reduce" ? node.args[0] : node));
    for (const [i, node] of kept.entries()) {
      const store = { term: keptTerms[i], operand: operands.push(this.#newHome(node)) - 1 };
      if (node.operation.kind === "reduce") reductions.push({ ...store, op: node.operation.op, dtype: node.dtype });
      else stores.push(store);
    }
    this.stages.push({ kind, formula, stores, reductions, operands });
  }

  /** Adds the stages that give a sweep of these nodes what it reads, and then those that write `perRow`. */
  #prepare(roots: readonly RowNode[], perRow: readonly RowResult[]): void {
    const needed = [...reach(roots, (node) => this.#takesWork(node))].filter((node) => !this.#homes.has(node));
    this.#sweep(
      "rows",
      perRow,
      needed.filter((node) => node.perRow && node.args.length > 0),
    );
    for (const node of needed) {
      if (node.operation.kind === "random")
        this.stages.push({ kind: "random", operands: [...node.operation.operands, this.#newHome(node)] });
      if (node.operation.kind !== "product") continue;
      const { left, right, depth } = node.operation;
      const operands = [left, right, this.#newHome(node)];
      this.stages.push({ kind: "product", sumsRows: false, depth, width: this.#space.columns, operands });
    }
  }

  /** What a sweep of `roots` computes and `later` sweeps read, unless it is as quick to compute again. */
  #worthKeeping(roots: readonly RowNode[], later: readonly RowNode[]): RowNode[] {
    const computed = reach(roots, (node) => this.#takesWork(node));
    const isKept = (node: RowNode): boolean => {
      if (!computed.has(node) || !this.#takesWork(node)) return false;
      const varying = node.args.filter((arg) => !arg.perRow);
      return !(applies(node, "neg", "add", "sub", "mul") && varying.length === 1 && !this.#takesWork(varying[0]));
    };
    return [...reach(later, (node) => this.#takesWork(node) && !isKept(node))].filter(isKept);
  }

  add(results: readonly RowResult[]): void {
    const nodes = [...reach(results.map(({ node }) => node))];
    const reductions = nodes.filter(({ operation }) => operation.kind === "reduce");
    const isPerRow = ({ node, access, product }: RowResult): boolean =>
      !product && node.perRow && access.strides.at(-1) === 0;
    const swept = [
      ...reductions.map(({ args }) => args[0]),
      ...results.filter((result) => !isPerRow(result)).map(({ node }) => node),
    ];
    for (let phase = 0; nodes.some((node) => node.phase >= phase); phase++) {
      const due = results.filter(({ node }) => node.phase === phase);
      const roots = swept.filter((node) => node.phase === phase);
      this.#prepare(roots, due.filter(isPerRow));
      const factors = due.filter(({ product }) => product).map(({ node }) => node);
      const kept = new Set([
        ...reductions.filter((node) => node.phase === phase + 1),
        ...factors.filter((node) => !this.#homes.has(node)),
        ...this.#worthKeeping(
          roots,
          swept.filter((node) => node.phase > phase),
        ),
      ]);
      this.#sweep(
        "elements",
        due.filter((result) => !result.product && !isPerRow(result)),
        [...kept],
      );
      for (const { node, access, product } of due) {
        if (!product) continue;
        const { right, width, sumsRows } = product;
        const operands = [this.#homes.get(node) as Temporary, right, access];
        this.stages.push({ kind: "product", sumsRows, depth: this.#space.columns, width, operands });
      }
    }
  }
}

export function stageRows(space: RowSpace, results: readonly RowResult[]): RowwiseKernel {
  const stager = new Stager(space);
  stager.add(results);
  return { ...space, stages: stager.stages, constants: stager.constants };
}
