// Every form that the assembler knows, with every register, must read back through GNU objdump as what was meant.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Arm64Assembler, SP } from "../../src/backends/arm64/assembler.ts";
import * as forms from "../../src/backends/arm64/forms.ts";
import { runProgram, temporaryFolder } from "../support/process.ts";

const WIDTHS = [1, 2, 4, 8] as const;
const LETTERS = { 1: "b", 2: "h", 4: "s", 8: "d" };
const arrangement = (bytes: keyof typeof LETTERS, total = 16): string => `${total / bytes}${LETTERS[bytes]}`;
const hex = (value: number): string => `#0x${value.toString(16)}`;
const keysOf = <T extends object>(table: T) => Object.keys(table) as (keyof T & string)[];

/** Each place gets every register but 31, whose meaning varies. */
const TRIPLES = Array.from({ length: 31 }, (_, i) => [i, (i + 11) % 31, (i + 19) % 31]);

/** `write` gives the text of what it assembles. Aliases are off, so that each word has one spelling. */
function expectDisassembly(write: (code: Arm64Assembler, meant: (...lines: string[]) => void) => void): void {
  const [code, expected]: [Arm64Assembler, string[]] = [new Arm64Assembler(), []];
  write(code, (...lines) => expected.push(...lines));
  const path = join(temporaryFolder(), "code.bin");
  const end = `--stop-address=${4 * code.position}`;
  writeFileSync(path, code.finish());
  const options = ["-D", "-b", "binary", "-m", "aarch64", "-M", "no-aliases,no-notes", "--no-show-raw-insn", end];
  const { stdout } = runProgram("aarch64-linux-gnu-objdump", [...options, path], { maxBuffer: 2 ** 26 });
  const lines = [...stdout.matchAll(/^ *[0-9a-f]+:\t(.*)$/gm)].map(([, line]) =>
    line
      .replace(/\/\/.*/, "")
      .replace(/\s+/g, " ")
      .trim(),
  );
  expect(lines).toEqual(expected);
}

const [SCALARS, BYTES] = ["xD, xN, xM", "vD.16b, vN.16b, vM.16b"];

/** `D`, `N` and `M` are the three registers. */
const PATTERNS: Record<forms.RegisterMnemonic, string> = {
  add: `add ${SCALARS}`,
  sub: `sub ${SCALARS}`,
  subs: `subs ${SCALARS}`,
  and: `and ${SCALARS}`,
  orr: `orr ${SCALARS}`,
  eor: `eor ${SCALARS}`,
  mul: `madd ${SCALARS}, xzr`,
  "udiv.w": "udiv wD, wN, wM",
  lsl: `lslv ${SCALARS}`,
  lsr: `lsrv ${SCALARS}`,
  asr: `asrv ${SCALARS}`,
  "csel.lt": `csel ${SCALARS}, lt`,
  "csel.gt": `csel ${SCALARS}, gt`,
  sxtw: "sbfm xD, xN, #0, #31",
  blr: "blr xN",
  "mrs.fpcr": "mrs xD, fpcr",
  "msr.fpcr": "msr fpcr, xD",
  ldar: "ldar wD, [xN]",
  stlr: "stlr wD, [xN]",
  ldaxr: "ldaxr wD, [xN]",
  stlxr: "stlxr wM, wD, [xN]",
  "and.16b": `and ${BYTES}`,
  "orr.16b": `orr ${BYTES}`,
  "eor.16b": `eor ${BYTES}`,
  "bsl.16b": `bsl ${BYTES}`,
  "bit.16b": `bit ${BYTES}`,
  "bif.16b": `bif ${BYTES}`,
  "ext.8": `ext ${BYTES}, #8`,
  "rev16.16b": "rev16 vD.16b, vN.16b",
  "rev32.8h": "rev32 vD.8h, vN.8h",
  "rev64.4s": "rev64 vD.4s, vN.4s",
  "uzp1.4s": "uzp1 vD.4s, vN.4s, vM.4s",
  "xtn.8b": "xtn vD.8b, vN.8h",
  "xtn.4h": "xtn vD.4h, vN.4s",
  "xtn.2s": "xtn vD.2s, vN.2d",
  "umull.2d": "umull vD.2d, vN.2s, vM.2s",
  "sadalp.4s": "sadalp vD.4s, vN.8h",
  sdot: "sdot vD.4s, vN.16b, vM.16b",
  "fcvtl.4s": "fcvtl vD.4s, vN.4h",
  fcvtl: "fcvtl vD.2d, vN.2s",
  fcvtl2: "fcvtl2 vD.2d, vN.4s",
  fcvtn: "fcvtn vD.2s, vN.2d",
  fcvtn2: "fcvtn2 vD.4s, vN.2d",
  "umaxv.4s": "umaxv sD, vN.4s",
  "fmov.w": "fmov wD, sN",
  "dup.4s": "dup vD.4s, wN",
  "movi.zero": "movi vD.2d, #0x0",
};

test("instructions on registers", () =>
  expectDisassembly((code, meant) => {
    for (const name of keysOf(forms.REGISTER_FORMS)) {
      for (const triple of PATTERNS[name].includes(" vD") && !PATTERNS[name].includes("wN")
        ? [...TRIPLES, [31, 31, 31]]
        : TRIPLES) {
        const [d, n, m] = triple.map((register, i) => (PATTERNS[name].includes("DNM"[i]) ? register : 0));
        code.op(name, d, n, m);
        meant(PATTERNS[name].replace(/[DNM]/g, (role) => `${triple["DNM".indexOf(role)]}`));
      }
    }
  }));

test("instructions on lanes of each width", () =>
  expectDisassembly((code, meant) => {
    for (const [d, n, m] of [...TRIPLES, [31, 31, 31]]) {
      for (const bytes of WIDTHS) {
        const v = (register: number): string => `v${register}.${arrangement(bytes)}`;
        const floats = bytes >= 4 ? keysOf(forms.FLOAT_LANE_FORMS) : [];
        for (const name of [...keysOf(forms.INTEGER_LANE_FORMS), ...floats]) {
          if (bytes === 8 && /^(mul|mla|.min|.max)$/.test(name)) continue;
          const isUnary = /sqrt|rint|cvt|cmlt/.test(name);
          code.lanes(name, bytes, d, n, isUnary ? 0 : m);
          meant(`${name} ${v(d)}, ${v(n)}${name === "cmlt" ? ", #0" : isUnary ? "" : `, ${v(m)}`}`);
        }
        for (const name of keysOf(forms.VECTOR_SHIFT_FORMS)) {
          const count = 1 + (d % (8 * bytes - 1));
          if (name.includes("shll") && bytes === 8) continue;
          code.vectorShift(name, bytes, d, n, count);
          const wide = `v${d}.${arrangement((2 * bytes) as 2)}, v${n}.${arrangement(bytes, name.endsWith("2") ? 16 : 8)}`;
          meant(`${name} ${name.includes("shll") ? wide : `${v(d)}, ${v(n)}`}, #${count}`);
        }
        const address = n === SP ? "[sp]" : `[x${n}]`;
        code.loadReplicated(bytes, d, n);
        meant(`ld1r {${v(d)}}, ${address}`);
        for (let lane = 0; lane < 16 / bytes; lane++) {
          for (const name of ["ld1", "st1"] as const) {
            code.accessLane(name, bytes, d, lane, n);
            meant(`${name} {v${d}.${LETTERS[bytes]}}[${lane}], ${address}`);
          }
          if (bytes < 4) continue;
          code.multiplyAddByLane(bytes, d, n, m, lane);
          meant(`fmla ${v(d)}, ${v(n)}, v${m}.${LETTERS[bytes]}[${lane}]`);
          if (bytes > 4) continue;
          code.dotByLane(d, n, m, lane);
          meant(`sdot ${v(d)}, v${n}.16b, v${m}.4b[${lane}]`);
        }
      }
    }
  }));

test("loads and stores with every kind of address", () =>
  expectDisassembly((code, meant) => {
    for (const name of keysOf(forms.ACCESS_FORMS)) {
      const [[mnemonic, letter], bytes] = [name.split("."), forms.ACCESS_FORMS[name][1]];
      for (const [d, n, index] of [...TRIPLES, [3, SP, 4]]) {
        const register = letter ? d : [2, 16][d % 2];
        const operand = letter ? `${letter}${d}` : ["pldl2keep", "pstl1keep"][d % 2];
        const [head, base] = [`${mnemonic} ${operand}`, n === SP ? "sp" : `x${n}`];
        const unscaled = `${name === "prfm" ? "prfum" : mnemonic.replace("r", "ur")} ${operand}`;
        const cases: [number | undefined, number, ...string[]][] = [
          [undefined, 0, `${head}, [${base}]`],
          [undefined, 4095 * bytes, `${head}, [${base}, #${4095 * bytes}]`],
          [undefined, -256, `${unscaled}, [${base}, #-256]`],
          [undefined, 255, `${bytes === 1 ? head : unscaled}, [${base}, #255]`],
          [undefined, -257, "movn x30, #0x100", `${head}, [${base}, x30]`],
          [undefined, 0x10000, "movz x30, #0x0", "movk x30, #0x1, lsl #16", `${head}, [${base}, x30]`],
          [index, 0, `${head}, [${base}, x${index}]`],
          [index, -300, "movn x30, #0x12b", `add x30, x30, x${index}`, `${head}, [${base}, x30]`],
        ];
        if (n !== SP) cases.push([index, 16, `add x30, ${base}, x${index}`, `${head}, [x30, #16]`]);
        for (const [index, offset, ...lines] of cases) {
          code.access(name, register, { base: n, index, offset });
          meant(...lines);
        }
      }
    }
  }));

test("instructions with constants", () =>
  expectDisassembly((code, meant) => {
    for (const [d, n] of TRIPLES) {
      for (const value of [0xffff, -0x10000, 0x7fff1234, -0x12345679]) code.set(d, value);
      meant(`movz x${d}, #0xffff`, `movn x${d}, #0xffff`, `movz x${d}, #0x1234`, `movk x${d}, #0x7fff, lsl #16`);
      meant(`movn x${d}, #0x5678`, `movk x${d}, #0xedcb, lsl #16`);
      for (const [name, opposite] of [
        ["add", "sub"],
        ["sub", "add"],
        ["subs", "adds"],
      ] as const) {
        for (const value of [4095, -7, 0xfff000, 4097]) code.immediate(name, d, n, value);
        const both = `x${d}, x${n}`;
        meant(`${name} ${both}, #0xfff`, `${opposite} ${both}, #0x7`, `${name} ${both}, #0xfff, lsl #12`);
        meant("movz x30, #0x1001", `${name} ${both}, x30`);
      }
      for (const name of ["lsl", "lsr", "asr"] as const) code.shift(name, d, n, d);
      meant(
        `ubfm x${d}, x${n}, #${(64 - d) % 64}, #${63 - d}`,
        `ubfm x${d}, x${n}, #${d}, #63`,
        `sbfm x${d}, x${n}, #${d}, #63`,
      );
    }
    code.immediate("sub", SP, SP, 4096);
    meant("sub sp, sp, #0x1, lsl #12");
  }));

test("jumps, barriers, frames and the constant pool", () =>
  expectDisassembly((code, meant) => {
    const bare = {
      ret: "ret",
      isb: "isb",
      clrex: "clrex",
      pushFrameRecord: "stp x29, x30, [sp, #-16]!",
      popFrameRecord: "ldp x29, x30, [sp], #16",
    };
    for (const name of keysOf(forms.BARE_FORMS)) {
      code.bare(name);
      meant(bare[name]);
    }
    const jumps = { "==": "b.eq", "!=": "b.ne", "<": "b.lt", ">=": "b.ge", "<=": "b.le", ">": "b.gt", always: "b" };
    for (const condition of [...keysOf(forms.CONDITION_CODES), "always"] as const) {
      const land = code.branch(condition);
      code.branch(condition, 2);
      land();
      meant(`${jumps[condition]} ${hex(4 * code.position).slice(1)}`, `${jumps[condition]} 0x8`);
    }
    for (const [register, word] of [
      [1, 1],
      [31, 2],
      [2, 1],
    ])
      code.access("ldr.q", register, code.constant(new Int32Array(4).fill(word)));
    // Twenty-two instructions come before the pool, which starts at the next multiple of 16 bytes.
    meant("ldr q1, 0x60", "ldr q31, 0x70", "ldr q2, 0x60");
  }));

test("a jump that does not reach is refused", () => {
  const code = new Arm64Assembler();
  const land = code.branch("==");
  for (let i = 0; i < 2 ** 18; i++) code.bare("isb");
  expect(land).toThrow(/longer than 1 MB/);
});
