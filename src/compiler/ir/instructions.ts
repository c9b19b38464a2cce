// The vector IR: structured loops over mutable registers. Kernels are written once in it, for any number of lanes.

/** A register as wide as a pointer. */
export interface Int {
  readonly kind: "int";
  readonly id: number;
}

/** A register of 32-bit lanes. Each instruction says whether it takes them as floats or integers. */
export interface Vec {
  readonly kind: "vec";
  readonly id: number;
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
export type IntOp = "add" | "sub" | "mul" | "div" | "rem" | "and" | "or" | "xor" | "min" | "max" | ShiftOp;

/** How a scalar lies in memory. A load extends it to a whole register, and a store keeps the low bits. */
export type ScalarType = "i8" | "u8" | "i16" | "u16" | "i32" | "u32" | "pointer";

export interface Condition {
  readonly left: Int;
  readonly is: "<" | "<=" | "==" | "!=" | ">=" | ">";
  readonly right: IntOperand;
}

/** `toInt` truncates; it is defined only for values that fit. */
export type UnaryVectorOp = "sqrt" | "floor" | "ceil" | "round" | "trunc" | "toFloat" | "toInt";

/** Comparisons give lanes of all ones or all zeros. `fmin` and `fmax` give their first operand if either is NaN. */
export type BinaryVectorOp =
  | "fadd"
  | "fsub"
  | "fmul"
  | "fdiv"
  | "fmin"
  | "fmax"
  | "feq"
  | "fne"
  | "flt"
  | "fle"
  | "iadd"
  | "isub"
  | "imul"
  /** Each pair of lanes gets the unsigned 64-bit product of the pairs' first lanes. */
  | "imulWide"
  | "imin"
  | "imax"
  | "ieq"
  | "igt"
  | "and"
  | "or"
  | "xor";

export type ShiftOp = "shl" | "shr" | "sar";

/** Bytes to an element. Narrow ones are zero-extended on loading, and must be in range on storing. */
export type ElementBytes = 1 | 2 | 4;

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

export type Instruction =
  | { readonly op: "set"; readonly to: Int; readonly from: IntOperand }
  | { readonly op: "int"; readonly fn: IntOp; readonly to: Int; readonly a: Int; readonly b: IntOperand }
  | { readonly op: "loadInt"; readonly to: Int; readonly at: Address; readonly type: ScalarType }
  | { readonly op: "storeInt"; readonly at: Address; readonly from: IntOperand; readonly type: ScalarType }
  | AtomicInstruction
  | ControlInstruction
  /** Starts to bring a cache line near. Any address will do, since it never faults. */
  | { readonly op: "prefetch"; readonly at: Address; readonly hint: PrefetchHint }
  | { readonly op: "copy"; readonly to: Vec; readonly from: Vec }
  /** Lane `i` has `bits + i * step`. The register is never written again. */
  | { readonly op: "constant"; readonly to: Vec; readonly bits: number; readonly step: number }
  | { readonly op: "splat"; readonly to: Vec; readonly from: Int }
  | { readonly op: "unary"; readonly fn: UnaryVectorOp; readonly to: Vec; readonly a: Vec }
  | { readonly op: "binary"; readonly fn: BinaryVectorOp; readonly to: Vec; readonly a: Vec; readonly b: Vec }
  | { readonly op: "shift"; readonly fn: ShiftOp; readonly to: Vec; readonly a: Vec; readonly count: number }
  /** `a * b + c`, rounded once where the target can. */
  | { readonly op: "fma"; readonly to: Vec; readonly a: Vec; readonly b: Vec; readonly c: Vec }
  | { readonly op: "select"; readonly to: Vec; readonly mask: Vec; readonly a: Vec; readonly b: Vec }
  /** Lane `i` takes lane `i ^ distance`. */
  | { readonly op: "swap"; readonly to: Vec; readonly a: Vec; readonly distance: number }
  /** A single element fills every lane. Lanes that lie apart must have 4 bytes. */
  | {
      readonly op: "load";
      readonly to: Vec;
      readonly at: Address;
      readonly bytes: ElementBytes;
      readonly spacing: Spacing;
    }
  /** A single element is the first lane. */
  | {
      readonly op: "store";
      readonly at: Address;
      readonly from: Vec;
      readonly bytes: ElementBytes;
      readonly spacing: Spacing;
      /** Goes past the caches. The vector must be dense and aligned, and a `fence` must follow before others read it. */
      readonly streams?: boolean;
    }
  | { readonly op: "fence" };

export type InstructionOf<Op> = Extract<Instruction, { op: Op }>;

/**
 * A function of five integers: the addresses of its parameters and of the table of buffers, the first unit of work
 * and the one past the last, and the address of the thread's scratch memory. They are registers 0 to 4.
 * It returns a signed 32-bit integer, which is 0 if it runs to its end.
 * A register that carries a value around a loop is first set before that loop.
 */
export interface Kernel {
  readonly body: readonly Instruction[];
  readonly registers: readonly Register[];
  /** The names of the 32-bit parameters, in the order in which they lie in memory. */
  readonly parameters: readonly string[];
  /** Says that its code has been emitted. The instructions are made again if they are wanted after that. */
  release?(): void;
}

export const ARGUMENT_COUNT = 5;

/** Each thread's scratch memory. */
export const SCRATCH_BYTES = 384 * 1024;

/** The registers that an instruction itself reads or writes, without those of its body. */
export function registersOf(instruction: Instruction): Register[] {
  const found: Register[] = [];
  collectRegisters(instruction, found);
  return found;
}

function collectRegisters(part: object, found: Register[]): void {
  for (const key in part) {
    const field = part[key as keyof typeof part] as unknown;
    if (typeof field !== "object" || key === "body" || key === "otherwise") continue;
    if ((field as Register).id === undefined) collectRegisters(field as object, found);
    else found.push(field as Register);
  }
}
