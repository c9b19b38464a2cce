// Every form that the assembler knows, with every register, must read back through GNU objdump as what was meant.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import {
  Assembler,
  BARE_FORMS,
  CONDITION_CODES,
  IMMEDIATE_FORMS,
  INTEGER_FORMS,
  PREFETCH_FORMS,
  RSP,
} from "../../src/backends/x86/assembler.ts";
import {
  SHIFT_FORMS,
  type ShiftMnemonic,
  VECTOR_FORMS,
  type VectorMnemonic,
} from "../../src/backends/x86/vector-forms.ts";
import { runProgram, temporaryFolder } from "../support/process.ts";

const NUMBERS = Array.from({ length: 16 }, (_, i) => i);
const LOW = ["ax", "cx", "dx", "bx", "sp", "bp", "si", "di"];
const hex = (value: number) => `0x${BigInt.asUintN(64, BigInt(value)).toString(16)}`;

/** Register names by the letters that the patterns below use. */
const NAMES: Record<string, (n: number) => string> = {
  q: (n) => (n < 8 ? `r${LOW[n]}` : `r${n}`),
  d: (n) => (n < 8 ? `e${LOW[n]}` : `r${n}d`),
  w: (n) => (n < 8 ? LOW[n] : `r${n}w`),
  b: (n) => (n < 8 ? `${LOW[n].replace("x", "")}l` : `r${n}b`),
  x: (n) => `xmm${n}`,
  y: (n) => `ymm${n}`,
};

const MEMORY = NUMBERS.flatMap((base) =>
  [0, 4, -128, 128, 70000].flatMap((offset, i) =>
    [undefined, (base + 3 * i) % 16]
      .filter((index) => index !== RSP)
      .map((index) => {
        const displacement = offset === 0 && base % 8 !== 5 ? "" : `${offset < 0 ? "-" : "+"}${hex(Math.abs(offset))}`;
        return {
          operand: { base, index, offset },
          text: `[${NAMES.q(base)}${index === undefined ? "" : `+${NAMES.q(index)}*1`}${displacement}]`,
        };
      }),
  ),
);

/** In Intel's order. `R`, `V` and `M` are the register, the prefix's register and the operand that may be memory. */
const PATTERNS: Partial<Record<VectorMnemonic | keyof typeof INTEGER_FORMS, string>> = {
  vmovups: "yR,yM",
  "vmovups.store": "yM,yR",
  "vmovups.store128": "xM,xR",
  vmovntps: "mM,yR",
  vmovd: "xR,dM",
  "vmovq.store": "xM,xR",
  ...Object.fromEntries(
    Object.keys(VECTOR_FORMS)
      .filter((name) => /broadcast|pmov[sz]x|cvt..2pd/.test(name))
      .map((name) => [name, "yR,xM"]),
  ),
  vmovq: "xR,xM",
  vsqrtpd: "yR,yM",
  vcvtpd2ps: "xR,yM",
  vcvttpd2dq: "xR,yM",
  vroundpd: "yR,yM,I",
  vpermq: "yR,yM,I",
  vshufps: "yR,yV,yM,I",
  vcmppd: "yR,yV,yM,I",
  vpblendvb: "yR,yV,yM,ymm9",
  vpmovmskb: "dR,yM",
  vpinsrb: "xR,xV,dM,I",
  vpinsrw: "xR,xV,dM,I",
  vpinsrq: "xR,xV,qM,I",
  vpextrq: "qM,xR,I",
  vsqrtps: "yR,yM",
  vcvtdq2ps: "yR,yM",
  vcvttps2dq: "yR,yM",
  vroundps: "yR,yM,I",
  vpshufd: "yR,yM,I",
  vcmpps: "yR,yV,yM,I",
  vpackusdw: "xR,xV,xM",
  vpackuswb: "xR,xV,xM",
  vblendvps: "yR,yV,yM,ymm9",
  vperm2f128: "yR,yV,yM,I",
  vinserti128: "yR,yV,xM,I",
  vextracti128: "xM,yR,I",
  vpinsrd: "xR,xV,dM,I",
  vpextrb: "dM,xR,I",
  vpextrw: "dM,xR,I",
  vpextrd: "dM,xR,I",
  movups: "xR,xM",
  "movups.store": "xM,xR",
  "mov.store": "qM,qR",
  "mov.dword": "dR,dM",
  "mov.storeByte": "mM,bR",
  "mov.storeWord": "wM,wR",
  "mov.storeDword": "dM,dR",
  "movsx.byte": "qR,mM",
  "movsx.word": "qR,mM",
  xchg: "mM,dR",
  "lock xadd": "mM,dR",
  "lock cmpxchg": "mM,dR",
  movsxd: "qR,dM",
  "movzx.byte": "dR,mM",
  "movzx.word": "dR,mM",
  lea: "qR,mM",
};

const IMMEDIATE = 0x90;

function disassemble(code: Assembler): string[] {
  const path = join(temporaryFolder(), "code.bin");
  writeFileSync(path, code.finish());
  const { stdout } = runProgram(
    "objdump",
    ["-D", "-b", "binary", "-m", "i386:x86-64", "-M", "intel", "--no-show-raw-insn", path],
    { maxBuffer: 2 ** 26 },
  );
  return [...stdout.matchAll(/^ *[0-9a-f]+:\t(.*)$/gm)].map(([, line]) =>
    line
      .replace(/\w+ PTR /, "")
      .replace(/ +/g, " ")
      .trim(),
  );
}

test("instructions with a register and an operand", () => {
  const [code, expected]: [Assembler, string[]] = [new Assembler(), []];
  const operands = [...MEMORY, ...NUMBERS.map((operand) => ({ operand, text: undefined }))];
  for (const name of [...Object.keys(VECTOR_FORMS), ...Object.keys(INTEGER_FORMS)]) {
    const isVector = name in VECTOR_FORMS;
    const pattern = PATTERNS[name as VectorMnemonic] ?? (isVector ? "yR,yV,yM" : "qR,qM");
    for (const [i, { operand, text }] of operands.entries()) {
      if (text ? name === "vpmovmskb" : pattern.includes("mM")) continue;
      const [register, second] = [(7 * i) % 16, pattern.includes("V") ? (5 * i + 1) % 16 : 0];
      if (isVector)
        code.vector(name as VectorMnemonic, register, second, operand, /I|ymm9/.test(pattern) ? IMMEDIATE : undefined);
      else code.integer(name as "mov", register, operand);
      const fill = (_: string, kind: string, role: string) =>
        role === "M" ? (text ?? NAMES[kind](operand as number)) : NAMES[kind](role === "R" ? register : second);
      expected.push(`${name.split(".")[0]} ${pattern.replace(/(\w)([RVM])/g, fill).replace("I", hex(IMMEDIATE))}`);
    }
  }
  expect(disassemble(code)).toEqual(expected);
});

test("instructions with constants, shifts, the stack and jumps", () => {
  const [code, expected]: [Assembler, string[]] = [new Assembler(), []];
  for (const n of NUMBERS) {
    for (const value of [0, -128, 127, 128, -70000]) {
      for (const name of Object.keys(IMMEDIATE_FORMS)) {
        code.immediate(name as "mov", n, value);
        code.immediate(name as "mov", MEMORY[n].operand, value);
        expected.push(`${name} ${NAMES.q(n)},${hex(value)}`, `${name} ${MEMORY[n].text},${hex(value)}`);
      }
      code.multiplyImmediate(n, 15 - n, value);
      expected.push(`imul ${NAMES.q(n)},${NAMES.q(15 - n)},${hex(value)}`);
    }
    for (const name of Object.keys(SHIFT_FORMS) as ShiftMnemonic[]) {
      code.vectorShift(name, n, 15 - n, 23);
      expected.push(`${name} ymm${n},ymm${15 - n},0x17`);
    }
    for (const name of ["shl", "shr", "sar"] as const) {
      code.shift(name, n, 23);
      code.shift(name, n);
      expected.push(`${name} ${NAMES.q(n)},0x17`, `${name} ${NAMES.q(n)},cl`);
    }
    for (const method of ["call", "push", "pop", "jumpTo", "divide"] as const) code[method](n);
    expected.push(
      `call ${NAMES.q(n)}`,
      `push ${NAMES.q(n)}`,
      `pop ${NAMES.q(n)}`,
      `jmp ${NAMES.q(n)}`,
      `div ${NAMES.d(n)}`,
    );
  }
  for (const name of Object.keys(PREFETCH_FORMS)) {
    for (const { operand, text } of MEMORY) {
      code.prefetch(name as "prefetchw", operand);
      expected.push(`${name} ${text}`);
    }
  }
  for (const name of Object.keys(BARE_FORMS)) {
    code.bare(name as "ret");
    expected.push(name);
  }
  const JUMPS = { "==": "je", "!=": "jne", "<": "jl", ">=": "jge", "<=": "jle", ">": "jg", always: "jmp" };
  for (const condition of [...Object.keys(CONDITION_CODES), "always"] as (keyof typeof JUMPS)[]) {
    const land = code.branch(condition);
    code.branch(condition, 16);
    land();
    expected.push(`${JUMPS[condition]} ${hex(code.position)}`, `${JUMPS[condition]} 0x10`);
  }
  expect(disassemble(code)).toEqual(expected);
});

test("constants are addressed relative to the end of their instruction", () => {
  const code = new Assembler();
  code.vector("vmovups", 1, 0, code.constant(new Int32Array(8).fill(1)));
  code.vector("vroundps", 9, 0, code.constant(new Int32Array(8).fill(2)), 8);
  expect(disassemble(code).slice(0, 2)).toEqual([
    "vmovups ymm1,[rip+0x18] # 0x20",
    "vroundps ymm9,[rip+0x2e],0x8 # 0x40",
  ]);
});
