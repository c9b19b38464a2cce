// The ops that fill, read and change tables. Each is defined for a resource and for TF1's kind of handle.

import { attr } from "../../core/attrs.ts";
import { fromValues } from "../../core/create.ts";
import { invalidArgument } from "../../core/errors.ts";
import { mergeShapes, withRank } from "../../core/shape.ts";
import type { HostTensor } from "../../core/tensor.ts";
import { defineOp } from "../define.ts";
import type { Site } from "../definition.ts";
import { contentOf, type HandleType, tableOf } from "./handles.ts";
import { StaticTable } from "./static-table.ts";
import { valuesShape } from "./table.ts";
import { parseEntries, WHOLE_LINE } from "./text-file.ts";

function defineFind(name: string, table_handle: HandleType) {
  return defineOp(name, {
    inputs: { table_handle, keys: "Tin", default_value: "Tout" },
    outputs: { values: "Tout" },
    attrs: { Tin: attr.type(), Tout: attr.type() },
    effect: "read",
    shape(inputs) {
      const content = contentOf(inputs.table_handle);
      return content ? valuesShape(content, inputs.keys.shape) : null;
    },
    kernel: (inputs, _, site) => tableOf(inputs.table_handle, site).find(inputs.keys, inputs.default_value),
    gradient: null,
  });
}

export const LookupTableFindV2 = defineFind("LookupTableFindV2", "resource");
export const LookupTableFind = defineFind("LookupTableFind", "ref(string)");

function defineWrite(name: string, table_handle: HandleType, method: "insert" | "import") {
  return defineOp(name, {
    inputs: { table_handle, keys: "Tin", values: "Tout" },
    outputs: {},
    attrs: { Tin: attr.type(), Tout: attr.type() },
    effect: "write",
    shape() {},
    kernel: (inputs, _, site) => tableOf(inputs.table_handle, site)[method](inputs),
    gradient: null,
  });
}

export const LookupTableInsertV2 = defineWrite("LookupTableInsertV2", "resource", "insert");
export const LookupTableInsert = defineWrite("LookupTableInsert", "ref(string)", "insert");
export const LookupTableImportV2 = defineWrite("LookupTableImportV2", "resource", "import");
export const LookupTableImport = defineWrite("LookupTableImport", "ref(string)", "import");

export const LookupTableRemoveV2 = defineOp("LookupTableRemoveV2", {
  inputs: { table_handle: "resource", keys: "Tin" },
  outputs: {},
  attrs: { Tin: attr.type() },
  effect: "write",
  shape() {},
  kernel: ({ table_handle, keys }, _, site) => tableOf(table_handle, site).remove(keys),
  gradient: null,
});

function defineSize(name: string, table_handle: HandleType) {
  return defineOp(name, {
    inputs: { table_handle },
    outputs: { size: "int64" },
    attrs: {},
    effect: "read",
    shape: () => [],
    kernel: (inputs, _, site) => fromValues(tableOf(inputs.table_handle, site).size, "int64"),
    gradient: null,
  });
}

export const LookupTableSizeV2 = defineSize("LookupTableSizeV2", "resource");
export const LookupTableSize = defineSize("LookupTableSize", "ref(string)");

function defineExport(name: string, table_handle: HandleType) {
  return defineOp(name, {
    inputs: { table_handle },
    outputs: { keys: "Tkeys", values: "Tvalues" },
    attrs: { Tkeys: attr.type(), Tvalues: attr.type() },
    effect: "read",
    // Even the ranks depend on the kind of table.
    shape: () => ({ keys: null, values: null }),
    kernel(inputs, { Tkeys, Tvalues }, site) {
      const table = tableOf(inputs.table_handle, site);
      table.checkDTypes(Tkeys, Tvalues);
      return table.export();
    },
    gradient: null,
  });
}

export const LookupTableExportV2 = defineExport("LookupTableExportV2", "resource");
export const LookupTableExport = defineExport("LookupTableExport", "ref(string)");

function staticTableOf(handle: HostTensor, site: Site): StaticTable {
  const table = tableOf(handle, site);
  if (!(table instanceof StaticTable)) throw invalidArgument("only a static table can be initialized.");
  return table;
}

function defineInitialize(name: string, table_handle: HandleType) {
  return defineOp(name, {
    inputs: { table_handle, keys: "Tkey", values: "Tval" },
    outputs: {},
    attrs: { Tkey: attr.type(), Tval: attr.type() },
    effect: "write",
    shape({ keys, values }) {
      mergeShapes(withRank(keys.shape, 1, "keys"), values.shape, "keys and values");
    },
    kernel: (inputs, _, site) => staticTableOf(inputs.table_handle, site).import(inputs),
    gradient: null,
  });
}

export const InitializeTableV2 = defineInitialize("InitializeTableV2", "resource");
export const InitializeTable = defineInitialize("InitializeTable", "ref(string)");

function defineInitializeFromFile(name: string, table_handle: HandleType) {
  return defineOp(name, {
    inputs: { table_handle, filename: "string" },
    outputs: {},
    attrs: {
      key_index: attr.int(undefined, { minimum: WHOLE_LINE }),
      value_index: attr.int(undefined, { minimum: WHOLE_LINE }),
      vocab_size: attr.int(-1, { minimum: -1 }),
      delimiter: attr.string("\t"),
      offset: attr.int(0),
    },
    effect: "write",
    shape({ filename }) {
      withRank(filename.shape, 0, "filename");
    },
    kernel(inputs, layout, site) {
      const table = staticTableOf(inputs.table_handle, site);
      if (table.initialized) return;
      const path = inputs.filename.item() as string;
      if (path === "") throw invalidArgument("filename must not be empty.");
      table.import(parseEntries(site.resources.readFile(path), table.content, layout));
    },
    gradient: null,
  });
}

export const InitializeTableFromTextFileV2 = defineInitializeFromFile("InitializeTableFromTextFileV2", "resource");
export const InitializeTableFromTextFile = defineInitializeFromFile("InitializeTableFromTextFile", "ref(string)");
