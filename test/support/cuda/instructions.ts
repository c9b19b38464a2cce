// The PTX instructions that one thread runs by itself, as JavaScript, after NVIDIA's manual. A 32-bit register is a signed
// integer, a 64-bit one a signed BigInt, and a predicate a boolean. Anything that is not listed here is refused.

const [float, double] = [new Float32Array(1), new Float64Array(1)];
const [word, long] = [new Int32Array(float.buffer), new BigInt64Array(double.buffer)];

function roundToEven(x) {
  const nearest = Math.round(x);
  return nearest - x === 0.5 && nearest % 2 !== 0 ? nearest - 1 : nearest;
}

/** The product of two float64 exactly, as a rounded part and its error. */
function exactProduct(a, b) {
  const split = (x) => {
    const high = 134217729 * x - (134217729 * x - x);
    return [high, x - high];
  };
  const [[aHigh, aLow], [bHigh, bLow], product] = [split(a), split(b), a * b];
  return [product, aHigh * bHigh - product + aHigh * bLow + aLow * bHigh + aLow * bLow];
}

export function widenHalf(bits) {
  const [sign, exponent, fraction] = [bits & 0x8000 ? -1 : 1, (bits >> 10) & 31, bits & 1023];
  if (exponent === 31) return fraction ? NaN : sign * Infinity;
  return sign * (exponent ? (1024 + fraction) * 2 ** (exponent - 25) : fraction * 2 ** -24);
}

/** The functions that the generated code calls. */
export const runtime = {
  toFloat(bits) {
    word[0] = bits;
    return float[0];
  },
  /** Arithmetic gives one NaN, whatever went in. */
  ofFloat(x) {
    float[0] = x;
    return Number.isNaN(x) ? 0x7fffffff : word[0];
  },
  toDouble(bits) {
    long[0] = bits;
    return double[0];
  },
  ofDouble(x) {
    double[0] = x;
    return long[0];
  },
  roundToEven,
  widenHalf,
  narrowHalf(x) {
    if (Number.isNaN(x)) return 0x7fff;
    const exponent = Math.max(-14, Math.min(16, Math.floor(Math.log2(Math.abs(x)))));
    const bits = Math.min(0x7c00, (exponent + 14) * 1024 + roundToEven(Math.abs(x) * 2 ** (10 - exponent)));
    return x < 0 || Object.is(x, -0) ? bits | 0x8000 : bits;
  },
  fuse(a, b, c) {
    const [product, error] = exactProduct(a, b);
    const sum = product + c;
    const lost = product - (sum - (sum - product)) + (c - (sum - product)) + error;
    return Number.isFinite(lost) && lost !== 0 ? sum + lost : sum;
  },
  /** A float becomes the nearest integer that fits. */
  saturate: (x, least, most) => (Number.isNaN(x) ? 0 : Math.max(least, Math.min(most, Math.trunc(x)))),
  divisor(x) {
    if (x === 0 || x === 0n) throw new Error("an integer was divided by zero");
    return x;
  },
};

/** How each type reads a register, and how it makes the contents of one. */
const TYPES = {
  pred: [(x) => x, (x) => x],
  u16: [(x) => `(${x} & 0xffff)`, (x) => `(${x}) & 0xffff`],
  f16: [(x) => `widenHalf(${x})`, (x) => `narrowHalf(${x})`],
  b32: [(x) => x, (x) => `(${x}) | 0`],
  s32: [(x) => x, (x) => `(${x}) | 0`],
  u32: [(x) => `(${x} >>> 0)`, (x) => `(${x}) | 0`],
  f32: [(x) => `toFloat(${x})`, (x) => `ofFloat(${x})`],
  b64: [(x) => x, (x) => `BigInt.asIntN(64, ${x})`],
  s64: [(x) => x, (x) => `BigInt.asIntN(64, ${x})`],
  u64: [(x) => `BigInt.asUintN(64, ${x})`, (x) => `BigInt.asIntN(64, ${x})`],
  f64: [(x) => `toDouble(${x})`, (x) => `ofDouble(${x})`],
};

const isBig = (type) => /[bsu]64/.test(type);
const infix = (operator) => (_, a, b) => `${a} ${operator} ${b}`;
const logical = (onBools, onBits) => (type, a, b) => `${a} ${type === "pred" ? onBools : onBits} ${b}`;

/** By the opcode without its type. */
const OPERATIONS = {
  mov: (_, a) => a,
  add: infix("+"),
  sub: infix("-"),
  "add.rn": infix("+"),
  "sub.rn": infix("-"),
  "mul.rn": infix("*"),
  "div.rn": infix("/"),
  "sqrt.rn": (_, a) => `Math.sqrt(${a})`,
  // A product of two float32 is exact in float64.
  "fma.rn": (type, a, b, c) => (type === "f32" ? `${a} * ${b} + ${c}` : `fuse(${a}, ${b}, ${c})`),
  "mul.lo": (type, a, b) => (isBig(type) ? `${a} * ${b}` : `Math.imul(${a}, ${b})`),
  "mul.hi": (_, a, b) => `Math.floor(((${a} >>> 16) * ${b} + Math.floor(((${a} & 0xffff) * ${b}) / 65536)) / 65536)`,
  "mad.lo": (_, a, b, c) => `Math.imul(${a}, ${b}) + ${c}`,
  div: (_, a, b) => `${a} / divisor(${b})`,
  min: (_, a, b) => `${a} < ${b} ? ${a} : ${b}`,
  max: (_, a, b) => `${a} < ${b} ? ${b} : ${a}`,
  and: logical("&&", "&"),
  or: logical("||", "|"),
  xor: logical("!==", "^"),
  not: (type, a) => `${type === "pred" ? "!" : "~"}${a}`,
};
const COMPARISONS = { eq: "===", lt: "<", le: "<=" };
const ROUNDINGS = { rmi: "Math.floor", rpi: "Math.ceil", rni: "roundToEven", rzi: "Math.trunc" };
const RANGES = { s32: [-(2 ** 31), 2 ** 31 - 1], u32: [0, 2 ** 32 - 1], s64: [-(2 ** 63), 2 ** 63 - 1024] };

function literal(text, type) {
  if (!/^\d/.test(text)) return text;
  if (type === "pred") return `${text !== "0"}`;
  return type.endsWith("64") ? `(${BigInt.asIntN(64, BigInt(text))}n)` : `(${Number(text) | 0})`;
}
const read = (text, type) => TYPES[type][0](literal(text, type));

function convert([rounding, to, from], source) {
  // To nearest, with ties away from zero.
  if (to === "tf32") return `Number.isFinite(toFloat(${source})) ? (${source} + 0x1000) & ~0x1fff : ${source}`;
  let value = read(source, from);
  if (to === from) value = `${ROUNDINGS[rounding]}(${value})`;
  else if (rounding === "rzi") value = `saturate(${value}, ${RANGES[to]})`;
  if (isBig(from) && !isBig(to))
    value = to.startsWith("f") ? `Number(${value})` : `Number(BigInt.asIntN(32, ${value}))`;
  return TYPES[to][1](isBig(to) ? `BigInt(${value})` : value);
}

/** The expression for an instruction's result. */
export function expressionOf(opcode: string, sources: string[]): string {
  const [name, ...modifiers] = opcode.split(".");
  const type = modifiers.at(-1);
  const [a, b, c] = sources;
  if (name === "cvt") return convert(modifiers.length === 3 ? modifiers : ["", ...modifiers], a);
  if (name === "selp") return `${c} ? ${a} : ${b}`;
  if (name === "setp") return `${read(a, type)} ${COMPARISONS[modifiers[0]]} ${read(b, type)}`;
  if (name === "shl" || name === "shr") {
    const operator = name === "shl" ? "<<" : type === "u32" ? ">>>" : ">>";
    // PTX does not wrap a count around, as JavaScript does.
    const count = `(${read(b, "u32")} < ${type.slice(1)} ? ${b} : fail("a shift went past the width"))`;
    return TYPES[type][1](`${read(a, type)} ${operator} ${isBig(type) ? `BigInt${count}` : count}`);
  }
  const operation = OPERATIONS[opcode.slice(0, -type.length - 1)];
  if (!operation || !TYPES[type]) throw new Error(`The executor has no ${opcode}.`);
  const value = operation(type, ...sources.map((source) => read(source, type)));
  return name === "mov" ? value : TYPES[type][1](value);
}
