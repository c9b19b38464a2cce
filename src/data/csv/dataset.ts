import { describeValue } from "../../core/create.ts";
import { blame, invalidArgument } from "../../core/errors.ts";
import { isPlainObject } from "../../core/nest.ts";
import { checkOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import { TensorSpec } from "../../graph/tensor-spec.ts";
import { checkCompression } from "../../io/compression.ts";
import { copyOf } from "../copy.ts";
import { Dataset } from "../dataset.ts";
import { IteratorContext } from "../iterator-context.ts";
import { type FileNames, pathsStage } from "../sources/paths.ts";
import { elementsOf } from "../stage.ts";
import { cellReader, dtypeOf, inferDType } from "./cells.ts";
import type { CsvColumns, CsvDatasetOptions, CsvRow } from "./options.ts";
import { type CsvLayout, findLayout, positionsOf, rowsOf } from "./table.ts";

type Options = CsvDatasetOptions & { readonly labelName?: string };

const INFERENCE_ROWS = 1000;

/** The header's names, with `column1` and so on where it has none. */
const namesOf = ({ names }: CsvLayout): string[] => names.map((name, i) => name || `column${i + 1}`);

function checkCsvOptions(options: Options): void {
  const reading = ["fieldDelim", "useQuoteDelim", "naValue", "decimal", "encoding", "compression"];
  checkOptions("csvDataset", options, ["columns", "labelName", "header", "columnNames", ...reading]);
  const { columns, header, columnNames, fieldDelim = ",", decimal = ".", encoding } = options;
  const refuse = (problem: string, cause?: unknown): never => {
    throw invalidArgument(`csvDataset: ${problem}.`, { cause });
  };
  checkCompression(options.compression);
  if (columns !== undefined && !(isPlainObject(columns) && Object.keys(columns).length > 0))
    refuse('columns must be an object of names and dtypes, such as { age: "float32" }');
  for (const [name, column] of Object.entries(columns ?? {})) cellReader(name, column, options);
  if (header === false && !columnNames && !columns) refuse("a file without a header needs columnNames or columns");
  if (typeof fieldDelim !== "string" || !/^[^"\r\n]+$/.test(fieldDelim))
    refuse(`fieldDelim cannot be ${describeValue(fieldDelim)}`);
  if (decimal !== "." && decimal !== ",") refuse(`decimal must be "." or ",", but is ${describeValue(decimal)}`);
  try {
    new TextDecoder(encoding);
  } catch (cause) {
    refuse(`there is no encoding ${describeValue(encoding)}`, cause);
  }
}

async function inferColumns(path: string, layout: CsvLayout, options: Options): Promise<CsvColumns> {
  const rows: (readonly string[])[] = [];
  for await (const { cells } of rowsOf(path, layout, options)) if (rows.push(cells) === INFERENCE_ROWS) break;
  const columns = namesOf(layout).flatMap((name, i) => {
    const cells = rows.map((row) => row[i] ?? "");
    return layout.names[i] || cells.some(Boolean) ? [[name, inferDType(cells, options)]] : [];
  });
  return Object.fromEntries(columns);
}

function positionOf(name: string, names: readonly string[], path: string): number {
  const positions = positionsOf(name, names);
  if (positions.length === 1) return positions[0];
  const fault = positions.length === 0 ? "no column" : "more than one column";
  const found = names.slice(0, 50).map(describeValue).join(", ");
  throw invalidArgument(`${path} has ${fault} named ${JSON.stringify(name)}. Its columns are ${found}.`);
}

/** Returns a function that builds an element from one value per column. */
function elementBuilder(columns: CsvColumns, { labelName }: Options): (values: readonly unknown[]) => unknown {
  const names = Object.keys(columns);
  const label = labelName === undefined ? -1 : positionOf(labelName, names, "csvDataset: the table");
  return (values) => {
    const features = Object.fromEntries(names.map((name, i) => [name, values[i]]).filter((_, i) => i !== label));
    return label < 0 ? features : [features, values[label]];
  };
}

async function* elementsIn(
  path: string,
  layout: CsvLayout,
  columns: CsvColumns,
  options: Options,
  context: IteratorContext,
) {
  const buildElement = elementBuilder(columns, options);
  const readers = Object.entries(columns).map(([name, column]) => ({
    name,
    position: positionOf(name, namesOf(layout), path),
    read: cellReader(name, column, options),
  }));
  for await (const { row, cells } of context.within((signal) => rowsOf(path, layout, options, signal))) {
    const values = readers.map(({ name, position, read }) => {
      try {
        return read(cells[position] ?? "");
      } catch (error) {
        const origin = options.columns ? "" : ", whose dtype was inferred as there is no option columns";
        throw blame(error, `${path}, row ${row}, column ${position + 1} (${JSON.stringify(name)}${origin})`);
      }
    });
    yield [buildElement(values)];
  }
}

/** With `labelName`, each element is a pair: the other columns, and the label column. */
export function csvDataset<const C extends CsvColumns = CsvColumns, L extends keyof C & string = keyof C & string>(
  files: FileNames,
  options: CsvDatasetOptions<C> & { readonly labelName: L },
): Dataset<string extends keyof C ? [Record<string, Tensor>, Tensor] : [CsvRow<Omit<C, L>>, CsvRow<C>[L]]>;
/**
 * The rows of one CSV file, or of several in turn, as objects of scalars. A cell that does not fit its column ends the
 * iteration with an error that names the file, the row and the column.
 */
export function csvDataset<const C extends CsvColumns = CsvColumns>(
  files: FileNames,
  options?: CsvDatasetOptions<C>,
): Dataset<string extends keyof C ? Record<string, Tensor> : CsvRow<C>>;
export function csvDataset(files: FileNames, given: Options = {}): Dataset<unknown> {
  checkCsvOptions(given);
  const options = copyOf(given);
  const paths = pathsStage(files);
  let { columns } = options;
  if (columns) elementBuilder(columns, options);

  async function* tables(context: IteratorContext): AsyncGenerator<[string, CsvLayout, CsvColumns]> {
    for await (const path of elementsOf(paths, context)) {
      await context.provenance?.noteFile(path);
      const layout = await findLayout(path, options);
      if (!layout && options.header !== false) throw invalidArgument(`${path} is empty: it has not even a header.`);
      if (!layout) continue;
      columns ??= await inferColumns(path, layout, options);
      yield [path, layout, columns];
    }
  }
  return new Dataset({
    cacheKey: ["csv", paths, options],
    async spec() {
      if (!columns) for await (const _ of tables(new IteratorContext(0))) break;
      const specs = Object.values(columns ?? {}).map((column) => new TensorSpec([], dtypeOf(column)));
      return columns && elementBuilder(columns, options)(specs);
    },
    async *open(context) {
      for await (const table of tables(context)) yield* elementsIn(...table, options, context);
    },
  });
}
