import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectRejection, expectStatus } from "../support/expect.ts";
import { temporaryFolder } from "../support/process.ts";
import { valuesOf } from "./values.ts";

function fileOf(contents: string | Uint8Array): string {
  const path = join(temporaryFolder(), "table.csv");
  writeFileSync(path, contents);
  return path;
}

const CLEAN = "name,age,height\nZoë,31,1.5\nAl,4,0.75\n";
const ROWS = [
  { name: "Zoë", age: 31, height: 1.5 },
  { name: "Al", age: 4, height: 0.75 },
];
const columns = { name: "string", age: "int32", height: "float32" } as const;

const VARIANTS: Record<string, [string | Uint8Array, tf.data.CsvDatasetOptions?]> = {
  clean: [CLEAN],
  semicolons: [CLEAN.replaceAll(",", ";")],
  tabs: [CLEAN.replaceAll(",", "\t")],
  "every cell in quotes": [CLEAN.replace(/[^,\n]+/g, '"$&"')],
  spaces: [CLEAN.replaceAll(",", " , ")],
  "a byte order mark": [`\ufeff${CLEAN}`],
  "UTF-16": [Buffer.from(`\ufeff${CLEAN}`, "utf16le")],
  CRLF: [CLEAN.replaceAll("\n", "\r\n").trim()],
  "blank rows": [CLEAN.replaceAll("\n", "\n\n,,\n")],
  titles: [`People\nExported today,,\n\n${CLEAN}`],
  "a trailing separator": [CLEAN.replaceAll("\n", ",\n")],
  "decimal commas": [CLEAN.replaceAll(",", ";").replaceAll(".", ","), { decimal: "," }],
  "Windows-1252": [Buffer.from(CLEAN, "latin1"), { encoding: "windows-1252" }],
  "no header": [CLEAN.replace(/.*\n/, ""), { header: false, columnNames: Object.keys(columns) }],
};

test.each(Object.keys(VARIANTS))("a table with %s reads the same, typed or inferred", async (name) => {
  const [contents, options] = VARIANTS[name];
  const path = fileOf(contents);
  expect(await valuesOf(tf.data.csvDataset(path, { ...options, columns }))).toEqual(ROWS);
  expect(await valuesOf(tf.data.csvDataset(path, options))).toEqual(ROWS);
});

test("columns are found by name, with defaults and a label", async () => {
  const files = [fileOf("Age,extra,OK\n3,x,TRUE\nNA,y,0\n"), fileOf("ok,age\nfalse,\n")];
  const dataset = tf.data.csvDataset(files, {
    columns: { age: { dtype: "float64", default: -1 }, ok: "bool" },
    labelName: "ok",
    naValue: "NA",
  });
  expect(await valuesOf(dataset.batch(3))).toEqual([[{ age: [3, -1, -1] }, [true, false, false]]]);
  expect(await dataset.elementSpec()).toEqual([
    { age: new tf.TensorSpec([], "float64") },
    new tf.TensorSpec([], "bool"),
  ]);
});

test("quoted cells keep every character", async () => {
  const cell = fc.string({ unit: fc.constantFrom("a", ",", ";", '"', "\n", "\r", " ", "\t", "é"), maxLength: 6 });
  await fc.assert(
    fc.asyncProperty(fc.array(cell, { maxLength: 8 }), fc.constantFrom(",", ";", "\t"), async (cells, separator) => {
      const lines = cells.map((text, id) => `"${text.replaceAll('"', '""')}"${separator}${id}\n`);
      const path = fileOf(`text${separator}id\n${lines.join("")}`);
      const dataset = tf.data.csvDataset(path, { columns: { text: "string", id: "int32" } });
      expect(await valuesOf(dataset)).toEqual(cells.map((text, id) => ({ text, id })));
    }),
    { seed: 1, numRuns: 30 },
  );
});

test.each([
  [`${CLEAN}\nBo,x,1\n`, /table\.csv, row 5, column 2 \("age".*"x" is not a valid int32/],
  [`${CLEAN}Bo,,1\n`, /row 4, column 2.*missing/],
  [`${CLEAN}Bo,1,"1,5"\n`, /row 4, column 3.*set decimal/],
  [`${CLEAN}Bo,1,1e50\n`, /row 4, column 3.*too large/],
  [`${CLEAN}Bo,1\n`, /row 4: there are 2 cells for 3/],
  [`${CLEAN}Bo,1,1,5\n`, /row 4: there are 4 cells for 3/],
  [`${CLEAN}"Bo,1,1\n`, /row 4: Quote Not Closed/],
  [Buffer.from(CLEAN, "latin1"), /table\.csv is not utf-8.*encoding/],
  ["", /table\.csv is empty/],
])("a fault is named: %#", async (contents, message) => {
  for (const options of [{ columns }, {}])
    await expectRejection(tf.data.csvDataset(fileOf(contents), options).toArray(), "INVALID_ARGUMENT", message);
});

test("a missing column, a missing header and bad options are refused", async () => {
  const wide = tf.data.csvDataset(fileOf(CLEAN), { columns: { weight: "float32" } });
  await expectRejection(wide.toArray(), "INVALID_ARGUMENT", /no column named "weight".*"height"/);
  await expectRejection(tf.data.csvDataset(fileOf("1,5\n3,4\n")).toArray(), "INVALID_ARGUMENT", /header: false/);
  expectStatus(
    () => tf.data.csvDataset("a", { columns: { x: { dtype: "int32", default: 0.5 } } }),
    "INVALID_ARGUMENT",
    /"x"/,
  );
});
