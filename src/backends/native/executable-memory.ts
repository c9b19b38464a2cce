// Pages for machine code, on each system. The self-test sends these functions to a child process as text, so they may
// use nothing from outside themselves.

export type NativeFunction = (...args: unknown[]) => number | bigint;

/** The little of koffi that is used. Its own types are absent when it is. */
export interface Koffi {
  load(path: string | null): { func(declaration: string): NativeFunction };
  proto(result: string, parameters: string[]): unknown;
  decode(address: bigint, type: unknown): NativeFunction;
}

export interface ExecutableMemory {
  /**
   * Puts code on pages of its own, which are writable and then executable, never both. The system rounds to its own
   * page size. Gives the address, or 0 if the system refuses.
   */
  map(code: Uint8Array): number;
  unmap(address: number, bytes: number): void;
}

export type OpenExecutableMemory = (koffi: Koffi, platform: string, arch: string) => ExecutableMemory;

/**
 * On macOS this does without MAP_JIT. Writing to such pages turns off execution of all of them for the thread, V8's own
 * included, so JavaScript cannot run between the two calls of `pthread_jit_write_protect_np`. Node's entitlements allow
 * plain executable pages. Under a hardened runtime that does not, the self-test fails.
 */
function openPosixMemory(koffi: Koffi, platform: string, arch: string): ExecutableMemory {
  const [PROT_READ, PROT_WRITE, PROT_EXEC, MAP_PRIVATE] = [1, 2, 4, 2];
  const MAP_ANONYMOUS = platform === "darwin" ? 0x1000 : 0x20;
  const libc = koffi.load(platform === "darwin" ? "/usr/lib/libSystem.B.dylib" : null);
  const mmap = libc.func("int64_t mmap(int64_t, size_t, int, int, int, int64_t)");
  const mprotect = libc.func("int mprotect(int64_t, size_t, int)");
  const munmap = libc.func("int munmap(int64_t, size_t)");
  const memcpy = libc.func("void *memcpy(int64_t, const void *, size_t)");
  // Arm's instruction cache does not see writes. Apple's function takes a length, and GCC's an end.
  const flush =
    arch === "arm64" &&
    (platform === "darwin"
      ? libc.func("void sys_icache_invalidate(int64_t, size_t)")
      : koffi.load("libgcc_s.so.1").func("void __clear_cache(int64_t, int64_t)"));
  return {
    map(code) {
      const address = Number(mmap(0, code.length, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
      if (address === -1) return 0;
      memcpy(address, code, code.length);
      if (mprotect(address, code.length, PROT_READ | PROT_EXEC) !== 0) {
        munmap(address, code.length);
        return 0;
      }
      if (flush) flush(address, platform === "darwin" ? code.length : address + code.length);
      return address;
    },
    unmap(address, bytes) {
      munmap(address, bytes);
    },
  };
}

function openWindowsMemory(koffi: Koffi): ExecutableMemory {
  const [MEM_COMMIT, MEM_RESERVE, MEM_RELEASE, PAGE_READWRITE, PAGE_EXECUTE_READ] = [0x1000, 0x2000, 0x8000, 4, 0x20];
  const THIS_PROCESS = -1;
  const kernel32 = koffi.load("kernel32.dll");
  const allocate = kernel32.func("int64_t VirtualAlloc(int64_t, size_t, uint32_t, uint32_t)");
  const protect = kernel32.func("int VirtualProtect(int64_t, size_t, uint32_t, void *)");
  const free = kernel32.func("int VirtualFree(int64_t, size_t, uint32_t)");
  const flush = kernel32.func("int FlushInstructionCache(int64_t, int64_t, size_t)");
  const copy = koffi.load("ntdll.dll").func("void RtlMoveMemory(int64_t, const void *, size_t)");
  const oldProtection = new Uint32Array(1);
  return {
    map(code) {
      const address = Number(allocate(0, code.length, MEM_COMMIT | MEM_RESERVE, PAGE_READWRITE));
      if (address === 0) return 0;
      copy(address, code, code.length);
      if (protect(address, code.length, PAGE_EXECUTE_READ, oldProtection) && flush(THIS_PROCESS, address, code.length))
        return address;
      free(address, 0, MEM_RELEASE);
      return 0;
    },
    unmap(address) {
      free(address, 0, MEM_RELEASE);
    },
  };
}

export const EXECUTABLE_MEMORY: Partial<Record<string, OpenExecutableMemory>> = {
  linux: openPosixMemory,
  darwin: openPosixMemory,
  win32: openWindowsMemory,
};
