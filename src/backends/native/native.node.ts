// Everything that needs koffi: executable pages, calls into them, and the addresses of typed arrays.

import { BLOCK_BYTES, KernelBuilder } from "../../compiler/ir/builder.ts";
import type { Kernel } from "../../compiler/ir/instructions.ts";
import type { Target } from "../../compiler/ir/target.ts";
import type { TypedArray } from "../../core/dtypes.ts";
import { resourceExhausted } from "../../core/errors.ts";
import { loadKoffi } from "../../core/koffi.node.ts";
import { roundUp } from "../../core/shape.ts";
import { arm64 } from "../arm64/architecture.ts";
import type { CallCode } from "../threads/member.ts";
import type { Connection, Hold } from "../threads/pool.ts";
import { x86 } from "../x86/architecture.ts";
import type { Architecture, LoadProbe, NativeName } from "./architecture.ts";
import { EXECUTABLE_MEMORY, type Koffi } from "./executable-memory.ts";
import { holdIfHighest } from "./heap-top.node.ts";
import { selfTest } from "./self-test.node.ts";

export interface Entry {
  readonly koffiPath: string;
  readonly entry: number;
}

const ARCHITECTURES: Partial<Record<string, Architecture>> = { x64: x86, arm64 };
const [MADV_HUGEPAGE, HUGE_PAGE_BYTES] = [14, 2 ** 21];
const ALWAYS_MAPPED_BYTES = 2 ** 25;

function connect({ koffiPath, entry }: Entry, require: (id: string) => unknown): CallCode {
  const koffi = require(koffiPath) as Koffi;
  // koffi makes a thread's call stack when it first loads a library, and crashes on a call before that.
  koffi.load(null);
  const enter = koffi.decode(BigInt(entry), koffi.proto("int32_t", new Array(6).fill("int64_t")));
  return (code, a, b, c, d, e) => enter(a, b, c, d, e, code) as number;
}

/** The code of a `Hold`. It gives up after some seconds, in case the other thread has died. */
function buildHold(target: Target): Kernel {
  const k = new KernelBuilder(target);
  const [state, value] = k.args;
  k.atomicStore({ base: state }, value);
  k.repeat(8, () => k.repeat(2 ** 30, () => k.if(k.atomicLoad({ base: state }), "!=", value, () => k.return())));
  return k.finish();
}

function hasGlibc(koffi: Koffi): boolean {
  try {
    return Boolean(koffi.load(null).func("const char *gnu_get_libc_version()"));
  } catch {
    return false;
  }
}

/** Whether the project's tests run machine code on this system. docs/install.md has the table. */
const isTested = (koffi: Koffi): boolean =>
  process.platform === "linux" ? hasGlibc(koffi) : process.platform === "win32" && process.arch === "x64";

export interface Native {
  readonly target: Target;
  readonly connection: Connection<Entry>;
  emit(kernel: Kernel): Uint8Array;
  map(code: Uint8Array): number;
  unmap(address: number, bytes: number): void;
  addressOf(array: TypedArray): number;
  /** Memory that is not zeroed first. It starts on a cache line, since a vector that straddles two loads slowly. */
  allocate(bytes: number): Uint8Array;
}

/** Throws an error that says why, where machine code cannot run. */
export function openNative(name: NativeName): Native {
  const { platform, arch } = process;
  const [architecture, openMemory] = [ARCHITECTURES[arch], EXECUTABLE_MEMORY[platform]];
  if (architecture?.name !== name) throw new Error(`this is an ${arch} process`);
  if (!openMemory) throw new Error(`machine code needs Linux, macOS or Windows, and this is ${platform}`);
  const { koffi, path: koffiPath } = loadKoffi<Koffi>();
  if (!isTested(koffi)) selfTest(architecture, openMemory, koffiPath);

  const memory = openMemory(koffi, platform, arch);
  const map = (code: Uint8Array): number => {
    const address = memory.map(code);
    if (address === 0) throw resourceExhausted("the system refuses executable memory");
    return address;
  };
  const abi = architecture.abi(platform);
  // koffi passes a typed array as its address, so a function that returns its argument tells that address.
  const identity = koffi.decode(BigInt(map(abi.identity())), koffi.proto("int64_t", ["void *"]));
  const addressOf = (array: TypedArray | ArrayBufferLike): number => Number(identity(array));
  const data = { koffiPath, entry: map(abi.entry()) };
  const call = connect(data, () => koffi);

  const load: LoadProbe = (code) => {
    const address = map(code);
    return (words, a, b) => call(address, addressOf(words), a, b, 0, 0);
  };
  const target = architecture.detectTarget(load, koffi, platform);
  let holdCode: number | undefined;
  const hold: Hold = (state, value) => {
    holdCode ??= map(architecture.emit(buildHold(target), target));
    call(holdCode, addressOf(state), value, 0, 0, 0);
  };
  const madvise = platform === "linux" && koffi.load(null).func("int madvise(int64_t, size_t, int)");
  return {
    target,
    connection: { data, connect, connectHere: () => call, hold },
    emit: (kernel) => architecture.emit(kernel, target),
    map,
    unmap: memory.unmap,
    addressOf,
    allocate(bytes) {
      // malloc maps a block of this size anew each time, and small pages at its two ends would be most of its page faults.
      const alignment = madvise && bytes >= ALWAYS_MAPPED_BYTES ? HUGE_PAGE_BYTES : BLOCK_BYTES;
      const { buffer } = Buffer.allocUnsafeSlow(roundUp(bytes, alignment) + alignment);
      const start = addressOf(buffer);
      if (platform === "linux") holdIfHighest(buffer, start);
      if (madvise && bytes >= 2 * HUGE_PAGE_BYTES) {
        // Otherwise a large result spends longer on page faults than on its arithmetic. The system may decline.
        const [first, end] = [
          Math.ceil(start / HUGE_PAGE_BYTES),
          Math.floor((start + buffer.byteLength) / HUGE_PAGE_BYTES),
        ];
        madvise(first * HUGE_PAGE_BYTES, (end - first) * HUGE_PAGE_BYTES, MADV_HUGEPAGE);
      }
      return new Uint8Array(buffer, roundUp(start, alignment) - start, bytes);
    },
  };
}
