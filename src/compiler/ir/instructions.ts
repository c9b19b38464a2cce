// The vector IR: structured loops over mutable, typed registers. Kernels are written once in it, for any target.

import type { LaneType } from "./types.ts";

/** A register as wide as a pointer. */
export interface Int {
  readonly kind: "int";
  readonly id: number;
}

/**
 * A vector of elements, or a mask with one truth value in each lane. Masks are a register class of their own, which a
 * target without mask registers keeps in vector registers, as lanes of all ones or all zeros.
 *
 * An operand whose type is not the one that its register was declared with reinterprets that register's bits.
 */
export interface Vec {
  readonly kind: "vec" | "mask";
  readonly id: number;
  readonly type: LaneType;
  readonly lanes: number;
}

export type Register = Int | Vec;

/** A register or a 32-bit constant. */
export type IntOperand = Int | number;

/** `base + index + offset`, in bytes. */
export interface Address {
  readonly base: Int;
  readonly index?: Int;
  readonly offset?: number;
}

/** `div` and `rem` take operands that are not negative and fit in 31 bits. A shift's count is below 32. */
export type IntOp = "add" | "sub" | "mul" | "div" | "rem" | "and" | "or" | "xor" | "min" | "max" | ShiftOp | "sar";

/** How a scalar lies in memory. A load extends it to a whole register, and a store keeps the low bits. */
export type ScalarType = "i8" | "u8" | "i16" | "u16" | "i32" | "u32" | "pointer";

export interface Condition {
  readonly left: Int;
  readonly is: "<" | "<=" | "==" | "!=" | ">=" | ">";
  readonly right: IntOperand;
}

/** All but `signMask` take floats. That gives the mask of a signed integer's negative lanes. */
export type UnaryVectorOp = "sqrt" | "floor" | "ceil" | "round" | "trunc" | "signMask";

/** These give masks. */
export type ComparisonOp = "eq" | "ne" | "lt" | "le";

export type BinaryVectorOp =
  /** Integers wrap. */
  | "add"
  | "sub"
  | "mul"
  /** Only of floats. */
  | "div"
  /** They give their first operand if either is NaN. */
  | "min"
  | "max"
  /** On the bits of any type, masks included. */
  | "and"
  | "or"
  | "xor"
  /** The product of the low halves of two u64. */
  | "mulWide"
  /** The second operand is a mask. `keep` clears every bit where it is false, and `fill` sets every bit where it is true. */
  | "keep"
  | "fill"
  | ComparisonOp;

/** On vectors, `shr` is arithmetic for signed types. On scalars it is logical. */
export type ShiftOp = "shl" | "shr";

/** The vector operations that a target may lack for some types. A conversion goes by the type of its source. */
export type VectorOp = UnaryVectorOp | BinaryVectorOp | ShiftOp | "fma" | "convert";

/** Where a vector's lanes lie: side by side, all at one address, or a register's number of bytes apart. */
export type Spacing = "dense" | "single" | Int;

/** A line to be read goes to the second-level cache, and one to be written to the first. */
export type PrefetchHint = "read" | "write";

export type Block = readonly Instruction[];

/** These work on aligned, signed 32-bit integers, and are sequentially consistent. A result is the old value. */
export type AtomicInstruction =
  | { readonly op: "atomicLoad"; readonly to: Int; readonly at: Address }
  | { readonly op: "atomicStore"; readonly at: Address; readonly from: IntOperand }
  | { readonly op: "atomicAdd"; readonly to: Int; readonly at: Address; readonly from: IntOperand }
  | {
      readonly op: "compareExchange";
      readonly to: Int;
      readonly at: Address;
      readonly expected: IntOperand;
      readonly from: IntOperand;
    }
  /** Tells the processor that this is a spin loop. */
  | { readonly op: "pause" };

export type ControlInstruction =
  /** Without a condition, it runs until a `break` or a `return`. */
  | { readonly op: "loop"; readonly condition?: Condition; readonly body: Block }
  | { readonly op: "if"; readonly condition: Condition; readonly body: Block; readonly otherwise: Block }
  /** Leaves the innermost loop. */
  | { readonly op: "break" }
  | { readonly op: "return"; readonly from: IntOperand }
  /** Calls another kernel. `callee` is the address of its code, or in WebAssembly the host's number for it. */
  | { readonly op: "call"; readonly to: Int; readonly callee: Int; readonly args: readonly IntOperand[] };

export type ScalarInstruction =
  | { readonly op: "set"; readonly to: Int; readonly from: IntOperand }
  | { readonly op: "int"; readonly fn: IntOp; readonly to: Int; readonly a: Int; readonly b: IntOperand }
  | { readonly op: "loadInt"; readonly to: Int; readonly at: Address; readonly type: ScalarType }
  | { readonly op: "storeInt"; readonly at: Address; readonly from: IntOperand; readonly type: ScalarType }
  /** Prefetches a cache line. Any address will do, since it never faults. */
  | { readonly op: "prefetch"; readonly at: Address; readonly hint: PrefetchHint }
  /** Finishes the streaming stores before it. */
  | { readonly op: "fence" };

export type VectorInstruction =
  /** An integer's lane `i` has `value + i * step`. A true mask is -1. The register is never written again. */
  | { readonly op: "constant"; readonly to: Vec; readonly value: number | bigint; readonly step: number }
  /** The low 32 bits of a scalar in each lane. */
  | { readonly op: "splat"; readonly to: Vec; readonly from: Int }
  /** A mask of the first `from` lanes, which must be fewer than all. See `masksAccesses`. */
  | { readonly op: "firstLanes"; readonly to: Vec; readonly from: Int }
  | { readonly op: "copy"; readonly to: Vec; readonly a: Vec }
  | { readonly op: "unary"; readonly fn: UnaryVectorOp; readonly to: Vec; readonly a: Vec }
  | { readonly op: "binary"; readonly fn: BinaryVectorOp; readonly to: Vec; readonly a: Vec; readonly b: Vec }
  | { readonly op: "shift"; readonly fn: ShiftOp; readonly to: Vec; readonly a: Vec; readonly count: number }
  /** `a * b + c`, rounded once where the target can. With `lane`, that lane of `a` stands for all. See `multipliesByLane`. */
  | { readonly op: "fma"; readonly to: Vec; readonly a: Vec; readonly b: Vec; readonly c: Vec; readonly lane?: number }
  /**
   * Adds to each i32 lane of `c` the products of the narrower lanes of `a` and `b` that share its bytes. `a` has the
   * target's `dotType`, and `b` is signed. Each product must fit 16 signed bits. `lane` is as in `fma`, and counts 32 bits.
   */
  | { readonly op: "dot"; readonly to: Vec; readonly a: Vec; readonly b: Vec; readonly c: Vec; readonly lane?: number }
  /** `a` where the mask `c` is true, and `b` elsewhere. */
  | { readonly op: "select"; readonly to: Vec; readonly a: Vec; readonly b: Vec; readonly c: Vec }
  /**
   * Between integer types of different widths, which wraps unless the value is promised to `fit`; between any two mask types; or
   * one of `FLOAT_CONVERSIONS`. A float is truncated, and the result is defined only if it fits.
   */
  | { readonly op: "convert"; readonly to: Vec; readonly a: Vec; readonly fits?: boolean }
  /** Legalisation makes these two. They convert between 32-bit lanes in one register and 64-bit lanes in two. */
  | { readonly op: "widen"; readonly to: Vec; readonly a: Vec; readonly half: number }
  | { readonly op: "narrow"; readonly to: Vec; readonly a: Vec; readonly b: Vec }
  /** Lane `i` takes lane `i ^ distance`. */
  | { readonly op: "swap"; readonly to: Vec; readonly a: Vec; readonly distance: number }
  /** Not zero if any lane of the mask is true. */
  | { readonly op: "any"; readonly to: Int; readonly a: Vec }
  /**
   * A single element fills every lane. Legalisation may make the lanes wider than the `stored` type. Integer lanes then
   * extend its bits, and f32 lanes convert an f16.
   */
  | {
      readonly op: "load";
      readonly to: Vec;
      readonly at: Address;
      readonly stored: LaneType;
      readonly spacing: Spacing;
      /** Reads only so many dense lanes, a power of two, for an `fma` by lane. */
      readonly count?: number;
      /** Of a dense load: where it is false, nothing is read and the lane is zero. */
      readonly mask?: Vec;
    }
  /** A single element is the first lane. Lanes wider than the `stored` type must be zero in their other bits. */
  | {
      readonly op: "store";
      readonly at: Address;
      readonly a: Vec;
      readonly stored: LaneType;
      readonly spacing: Spacing;
      /** Goes past the caches. The vector must be dense and aligned, and a `fence` must follow before others read it. */
      readonly streams?: boolean;
      /** Of a dense store: where it is false, nothing is written. */
      readonly mask?: Vec;
    };

/** Each type's conversions that involve a float. */
export const FLOAT_CONVERSIONS: Partial<Record<LaneType, readonly LaneType[]>> = {
  i32: ["f32", "f64"],
  i64: ["f64"],
  u64: ["f64"],
  f16: ["f32"],
  f32: ["i32", "f64"],
  f64: ["i32", "i64", "f32"],
};

export type Instruction = ScalarInstruction | AtomicInstruction | ControlInstruction | VectorInstruction;

export type InstructionOf<Op> = Extract<Instruction, { op: Op }>;

/**
 * A function of five integers: the addresses of its parameters and of the table of buffers, the first unit of work
 * and the one past the last, and the address of the thread's scratch memory. They are registers 0 to 4.
 * It returns a signed 32-bit integer, which is 0 if it runs to its end.
 * A register that carries a value around a loop is first set before that loop.
 */
export interface Kernel {
  readonly body: readonly Instruction[];
  /** Each register as it was declared, by its id. */
  readonly registers: readonly Register[];
  /** The names of the 32-bit parameters, in the order in which they lie in memory. */
  readonly parameters: readonly string[];
  /** Says that its code has been emitted. The instructions are made again if they are wanted after that. */
  release?(): void;
}

export const ARGUMENT_COUNT = 5;

/** Each thread's scratch memory. */
export const SCRATCH_BYTES = 384 * 1024;

export const resultOf = (instruction: Instruction): Register | undefined => (instruction as { to?: Register }).to;

/** Besides registers, this may hold constants and gaps. */
function inputsOf(instruction: Instruction): readonly (Register | number | string | undefined)[] {
  switch (instruction.op) {
    case "set":
    case "splat":
    case "firstLanes":
    case "return":
      return [instruction.from];
    case "copy":
    case "unary":
    case "shift":
    case "convert":
    case "widen":
    case "swap":
    case "any":
      return [instruction.a];
    case "int":
    case "binary":
    case "narrow":
      return [instruction.a, instruction.b];
    case "fma":
    case "dot":
    case "select":
      return [instruction.a, instruction.b, instruction.c];
    case "loadInt":
    case "atomicLoad":
    case "prefetch":
      return [instruction.at.base, instruction.at.index];
    case "storeInt":
    case "atomicStore":
    case "atomicAdd":
      return [instruction.at.base, instruction.at.index, instruction.from];
    case "compareExchange":
      return [instruction.at.base, instruction.at.index, instruction.expected, instruction.from];
    case "load":
      return [instruction.at.base, instruction.at.index, instruction.spacing, instruction.mask];
    case "store":
      return [instruction.at.base, instruction.at.index, instruction.spacing, instruction.a, instruction.mask];
    case "loop":
    case "if":
      return [instruction.condition?.left, instruction.condition?.right];
    case "call":
      return [instruction.callee, ...instruction.args];
    case "constant":
    case "fence":
    case "pause":
    case "break":
      return [];
  }
}

const isRegister = (input: unknown): input is Register => typeof input === "object";

/** The registers that an instruction itself reads, without those that its blocks read. */
export const operandsOf = (instruction: Instruction): Register[] => inputsOf(instruction).filter(isRegister);

/** The block with each instruction for which `replace` gives a block replaced by it. Loops and branches stay. */
export function rewriteBlock(block: Block, replace: (instruction: Instruction) => Block | undefined): Instruction[] {
  const result: Instruction[] = [];
  for (const instruction of block) {
    if (instruction.op === "loop") result.push({ ...instruction, body: rewriteBlock(instruction.body, replace) });
    else if (instruction.op === "if") {
      const body = rewriteBlock(instruction.body, replace);
      result.push({ ...instruction, body, otherwise: rewriteBlock(instruction.otherwise, replace) });
    } else {
      const replacement = replace(instruction);
      if (replacement) result.push(...replacement);
      else result.push(instruction);
    }
  }
  return result;
}
