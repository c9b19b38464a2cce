// Everything that needs koffi: executable pages, calls into them, and the addresses of typed arrays.

import { BLOCK_BYTES } from "../../compiler/ir/builder.ts";
import type { Caches } from "../../compiler/ir/target.ts";
import type { TypedArray } from "../../core/dtypes.ts";
import { resourceExhausted } from "../../core/errors.ts";
import { loadKoffi } from "../../core/koffi.node.ts";
import { roundUp } from "../../core/shape.ts";
import type { CallCode } from "../threads/member.ts";
import type { Connection } from "../threads/pool.ts";
import { Assembler, RAX, RDI, RSI } from "./assembler.ts";
import { holdIfHighest } from "./heap-top.node.ts";
import { missingFeature, type Query, readCaches, writeQuery } from "./processor.ts";

/** The little of koffi that is used. Its own types are absent when it is. */
interface Koffi {
  load(path: string | null): { func(declaration: string): (...args: number[]) => number | bigint };
  proto(result: string, parameters: string[]): unknown;
  decode(address: bigint, type: unknown): (...args: unknown[]) => number | bigint;
}

export interface Entry {
  readonly koffiPath: string;
  readonly trampoline: number;
}

const [PROT_READ, PROT_WRITE, PROT_EXEC, MAP_PRIVATE, MAP_ANONYMOUS] = [1, 2, 4, 2, 0x20];
const [MADV_HUGEPAGE, HUGE_PAGE_BYTES] = [14, 2 ** 21];
const R9 = 9;

function connect({ koffiPath, trampoline }: Entry, require: (id: string) => unknown): CallCode {
  const koffi = require(koffiPath) as Koffi;
  // koffi makes a thread's call stack when it first loads a library, and crashes on a call before that.
  koffi.load(null);
  const enter = koffi.decode(BigInt(trampoline), koffi.proto("int32_t", new Array(6).fill("int64_t")));
  return (code, a, b, c, d, e) => enter(a, b, c, d, e, code) as number;
}

function assemble(write: (code: Assembler) => void): Uint8Array {
  const code = new Assembler();
  write(code);
  return code.finish();
}

/** The code of a `Hold`. It gives up after some seconds, in case the other thread has died. */
function writeHold(code: Assembler): void {
  const state = { base: RDI, offset: 0 };
  code.integer("mov.store", RSI, state);
  code.immediate("mov", RAX, 2 ** 30);
  code.multiplyImmediate(RAX, RAX, 8);
  const loop = code.position;
  code.immediate("sub", RAX, 1);
  const giveUp = code.branch("==");
  code.integer("cmp", RSI, state);
  code.branch("==", loop);
  giveUp();
  code.bare("ret");
}

export interface Native {
  readonly caches: Caches;
  readonly connection: Connection<Entry>;
  /** Puts code on pages of its own, which are writable and then executable, never both. */
  map(code: Uint8Array): number;
  unmap(address: number, bytes: number): void;
  addressOf(array: TypedArray): number;
  /** Memory that is not zeroed first. It starts on a cache line, since a vector that straddles two loads slowly. */
  allocate(bytes: number): Uint8Array;
}

/** Throws an error that says why, where machine code cannot run. */
export function openNative(): Native {
  if (process.platform !== "linux" || process.arch !== "x64") {
    throw new Error(`machine code has been tested only on x64 Linux, and this is ${process.arch} ${process.platform}`);
  }
  const { koffi, path: koffiPath } = loadKoffi<Koffi>();
  const libc = koffi.load(null);
  const mmap = libc.func("int64_t mmap(int64_t, size_t, int, int, int, int64_t)");
  const mprotect = libc.func("int mprotect(int64_t, size_t, int)");
  const munmap = libc.func("int munmap(int64_t, size_t)");
  const madvise = libc.func("int madvise(int64_t, size_t, int)");
  const memcpy = libc.func("void *memcpy(int64_t, const void *, size_t)") as (...args: unknown[]) => unknown;

  const map = (code: Uint8Array): number => {
    const address = Number(mmap(0, code.length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    if (address === -1) throw resourceExhausted("There is no memory for a kernel's code.");
    memcpy(address, code, code.length);
    if (mprotect(address, code.length, PROT_READ | PROT_EXEC) !== 0)
      throw resourceExhausted("the system refuses executable memory");
    return address;
  };
  const callable = (parameters: string[], write: (code: Assembler) => void) =>
    koffi.decode(BigInt(map(assemble(write))), koffi.proto("int64_t", parameters));

  const [cpuid, xgetbv] = (["cpuid", "xgetbv"] as const).map((instruction) =>
    callable(["void *", "uint32_t", "uint32_t"], (code) => writeQuery(code, instruction)),
  );
  const query: Query = (instruction, leaf, subleaf = 0) => {
    const words = new Uint32Array(4);
    ({ cpuid, xgetbv })[instruction](words, leaf, subleaf);
    return { eax: words[0], ebx: words[1], ecx: words[2], edx: words[3] };
  };
  const missing = missingFeature(query);
  if (missing) throw new Error(`this processor or system lacks ${missing}`);

  // koffi passes a typed array as its address, so a function that returns its argument tells that address.
  const echo = callable(["void *"], (code) => {
    code.integer("mov", RAX, RDI);
    code.bare("ret");
  });
  // One foreign function serves all emitted code: it jumps to its sixth argument.
  const data = { koffiPath, trampoline: map(assemble((code) => code.jumpTo(R9))) };
  return {
    caches: readCaches(query),
    connection: { data, connect, require: () => koffi, hold: callable(["void *", "int64_t"], writeHold) },
    map,
    unmap: (address, bytes) => void munmap(address, bytes),
    addressOf: (array) => Number(echo(array)),
    allocate(bytes) {
      const { buffer } = Buffer.allocUnsafeSlow(roundUp(bytes, BLOCK_BYTES) + BLOCK_BYTES);
      const start = Number(echo(buffer));
      holdIfHighest(buffer, start);
      if (bytes >= 2 * HUGE_PAGE_BYTES) {
        // Otherwise a large result spends longer on page faults than on its arithmetic. The system may decline.
        const [first, end] = [Math.ceil(start / HUGE_PAGE_BYTES), Math.floor((start + bytes) / HUGE_PAGE_BYTES)];
        madvise(first * HUGE_PAGE_BYTES, (end - first) * HUGE_PAGE_BYTES, MADV_HUGEPAGE);
      }
      return new Uint8Array(buffer, roundUp(start, BLOCK_BYTES) - start, bytes);
    },
  };
}
