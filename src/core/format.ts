import { type DType, isFloat, isHalf, realPartOf } from "./dtypes.ts";
import { indicesUpTo, type Shape, sizeOf, stridesOf } from "./shape.ts";
import type { Element } from "./tensor.ts";

/** A larger tensor shows only the first and last few entries of each axis. */
const MAX_SHOWN_IN_FULL = 200;
const EDGE_ENTRIES = 3;
const MAX_STRING_LENGTH = 80;
const LINE_WIDTH = 100;

/** The shortest decimal that reads back as the same value of this dtype. */
function formatNumber(value: number, dtype: DType): string {
  if (Object.is(value, -0)) return "-0";
  if (!isFloat(dtype) || dtype === "float64" || !Number.isFinite(value)) return String(value);
  if (isHalf(dtype)) return String(Number.isInteger(value) ? value : Number(value.toPrecision(4)));
  for (let digits = 1; ; digits++) {
    const short = Number(value.toPrecision(digits));
    if (Math.fround(short) === value) return String(short);
  }
}

function formatElement(element: Element<DType>, dtype: DType): string {
  if (typeof element === "number") return formatNumber(element, dtype);
  if (typeof element === "string") {
    return JSON.stringify(element.slice(0, MAX_STRING_LENGTH)) + (element.length > MAX_STRING_LENGTH ? "..." : "");
  }
  if (typeof element !== "object") return String(element);
  const [real, imag] = [element.real, element.imag].map((part) => formatNumber(part, realPartOf(dtype)));
  return `${real}${imag.startsWith("-") ? "" : "+"}${imag}i`;
}

/** A tensor's values in NumPy's layout: nested brackets, aligned columns, and the middle left out. */
export function formatValues(dtype: DType, shape: Shape, elementAt: (index: number) => Element<DType>): string {
  const size = sizeOf(shape);
  if (size === 0) return "[]";
  const strides = stridesOf(shape);
  const shown = shape.map((length) => {
    if (size <= MAX_SHOWN_IN_FULL || length <= 2 * EDGE_ENTRIES) return indicesUpTo(length);
    const edge = indicesUpTo(EDGE_ENTRIES);
    return [...edge, null, ...edge.map((i) => length - EDGE_ENTRIES + i)];
  });

  let width = 0;
  const render = (axis: number, offset: number): string => {
    if (axis === shape.length) {
      const text = formatElement(elementAt(offset), dtype);
      if (shape.length > 1 && dtype !== "string") width = Math.max(width, text.length);
      return text.padStart(width);
    }
    const parts = shown[axis].map((i) => (i === null ? "..." : render(axis + 1, offset + i * strides[axis])));
    const indent = " ".repeat(axis + 1);
    const depth = shape.length - 1 - axis;
    return `[${depth > 0 ? parts.join(`,${"\n".repeat(Math.min(depth, 2))}${indent}`) : wrap(parts, indent)}]`;
  };
  // The first pass finds the widest element.
  render(0, 0);
  return render(0, 0);
}

function wrap(parts: readonly string[], indent: string): string {
  const lines = [parts[0]];
  for (const part of parts.slice(1)) {
    if (indent.length + lines[lines.length - 1].length + part.length + 2 > LINE_WIDTH) lines.push(part);
    else lines[lines.length - 1] += `, ${part}`;
  }
  return lines.join(`,\n${indent}`);
}
