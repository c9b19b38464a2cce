// Every form that the assembler knows, with every register, must read back through GNU objdump as what was meant.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import {
  ADDRESS_FORMS,
  Assembler,
  BARE_FORMS,
  CONDITION_CODES,
  IMMEDIATE_FORMS,
  INTEGER_FORMS,
  RSP,
} from "../../src/backends/x86/assembler.ts";
import {
  AVX2_FORMS,
  AVX512_FORMS,
  COMMON_FORMS,
  MASK_FORMS,
  SHIFT_FORMS,
  type ShiftMnemonic,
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
  z: (n) => `zmm${n}`,
  k: (n) => `k${n}`,
};

const MEMORY = NUMBERS.flatMap((base) =>
  [0, 4, -128, 128, 8128, 8192, 70000].flatMap((offset, i) =>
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

/**
 * In Intel's order. `R`, `V` and `M` are the register, the prefix's register and the operand that may be memory. Before
 * each is its kind: `v` is a full register, `h` half of one, and `c` what a comparison gives. `N` is an `M` that must be a register.
 */
const VECTOR_PATTERNS: [RegExp, string][] = [
  [/store128|vmovq.store/, "xM,xR"],
  [/^v.*store/, "vM,vR"],
  [/vmovntps/, "mM,vR"],
  [/vmovd$/, "xR,dM"],
  [/vmovq/, "xR,xM"],
  [/broadcast/, "vR,xM"],
  [/pmov[sz]x(bw|wd|dq)|cvt(dq|ps)2pd|cvtph2ps/, "vR,hM"],
  [/pmov[sz]x/, "vR,xM"],
  [/vpmov(wb|dw|qd)/, "hM,vR"],
  [/vpmov(db|qb|qw)/, "xM,vR"],
  [/vpmovm2/, "vR,kN"],
  [/vpmov.2m/, "kR,vN"],
  [/vpmovmskb/, "dR,vN"],
  [/pd2(ps|dq)/, "hR,vM"],
  [/vmov|sqrt|cvt/, "vR,vM"],
  [/round|rndscale|vpermq|vpshufd/, "vR,vM,I"],
  [/vshuf|vperm2f128/, "vR,vV,vM,I"],
  [/vcmp|vpcmpu?.$/, "cR,vV,vM,I"],
  [/blendv/, "vR,vV,vM,ymm9"],
  [/vpinsrq/, "xR,xV,qM,I"],
  [/vpinsr/, "xR,xV,dM,I"],
  [/vpextrq/, "qM,xR,I"],
  [/vpextr/, "dM,xR,I"],
  [/vpack/, "xR,xV,xM"],
  [/vinserti64x4/, "vR,vV,yM,I"],
  [/vinsert/, "vR,vV,xM,I"],
  [/vextracti64x4/, "yM,vR,I"],
  [/vextract/, "xM,vR,I"],
  [/kshift/, "kR,kN,I"],
  [/kmovq.store/, "mM,kR"],
  [/fromInteger/, "kR,qN"],
  [/kmovq.toInteger/, "qR,kN"],
  [/toInteger/, "dR,kN"],
  [/kmovq/, "kR,kM"],
  [/^k/, "kR,kV,kN"],
  [/^v/, "vR,vV,vM"],
];

const INTEGER_PATTERNS: Partial<Record<string, string>> = {
  bts: "qM,qR",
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
      .replace(/\w+ PTR |\{e?vex\}/g, "")
      .replace(/ +/g, " ")
      .trim(),
  );
}

const SETS = [
  {
    name: "AVX2",
    bytes: 32,
    registers: 16,
    kinds: { v: "y", h: "x", c: "y" },
    forms: { ...AVX2_FORMS, ...INTEGER_FORMS },
  },
  {
    name: "AVX-512",
    bytes: 64,
    registers: 32,
    kinds: { v: "z", h: "y", c: "k" },
    forms: { ...AVX512_FORMS, ...MASK_FORMS },
  },
] as const;

for (const { name: set, bytes, registers, kinds, forms } of SETS) {
  test(`${set}: instructions with a register and an operand`, () => {
    const [code, expected]: [Assembler, string[]] = [new Assembler(bytes), []];
    const operands = [...MEMORY, ...[...NUMBERS, ...NUMBERS].map(() => undefined)];
    for (const name of Object.keys({ ...COMMON_FORMS, ...forms })) {
      const general = VECTOR_PATTERNS.find(([names]) => names.test(name))?.[1] ?? INTEGER_PATTERNS[name] ?? "qR,qM";
      const pattern = general.replace(/[vhc](?=[RVMN])/g, (kind) => kinds[kind as "v"]);
      const countOf = (role: RegExp): number => {
        const kind = role.exec(pattern)?.[1];
        return !kind ? 1 : kind === "k" ? 8 : "xyz".includes(kind) ? registers : 16;
      };
      for (const [i, memory] of operands.entries()) {
        if (pattern.includes(memory ? "N" : "mM")) continue;
        const numbers = { R: (7 * i) % countOf(/(.)R/), V: (5 * i + 1) % countOf(/(.)V/), M: i % countOf(/(.)[MN]/) };
        const args = [numbers.R, numbers.V, memory?.operand ?? numbers.M] as const;
        const immediate = /I|ymm9/.test(pattern) ? IMMEDIATE : undefined;
        const mask = /vmovdqu|blendm|ph2ps|pmov([sz]x..|[wdq][bwd])$/.test(name) && bytes === 64 ? i % 8 : 0;
        const clears = mask > 0 && i % 3 === 0 && !/^.M/.test(pattern);
        if (name in INTEGER_FORMS) code.integer(name as "mov", args[0], args[2]);
        else if (name in MASK_FORMS) code.mask(name as "kmovq", ...args, immediate);
        else if (mask > 0) code.masked(name as VectorMnemonic, ...args, { mask, clears });
        else code.vector(name as VectorMnemonic, ...args, immediate);
        const fill = (_: string, kind: string, role: string) =>
          role === "M" && memory ? memory.text : NAMES[kind](numbers[role.replace("N", "M") as "M"]);
        const text = pattern.replace(",", mask > 0 ? `{k${mask}}${clears ? "{z}" : ""},` : ",");
        expected.push(`${name.split(".")[0]} ${text.replace(/(\w)([RVMN])/g, fill).replace("I", hex(IMMEDIATE))}`);
      }
    }
    for (const name of Object.keys(SHIFT_FORMS) as ShiftMnemonic[]) {
      for (let n = 0; n < registers && (bytes === 64 || name !== "vpsraq"); n++) {
        code.vectorShift(name, n, registers - 1 - n, 23);
        expected.push(`${name} ${NAMES[kinds.v](n)},${NAMES[kinds.v](registers - 1 - n)},0x17`);
      }
    }
    const actual = disassemble(code);
    // Only the first difference is shown, since comparing long lists is slow.
    const wrong = expected.findIndex((line, i) => line !== actual[i]);
    expect(actual[wrong]).toBe(expected[wrong]);
    expect(actual).toHaveLength(expected.length);
  });
}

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
  for (const name of Object.keys(ADDRESS_FORMS)) {
    for (const { operand, text } of MEMORY) {
      code.onAddress(name as "prefetchw", operand);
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
