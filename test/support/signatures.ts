// Reads from the source's types which public functions, constructors and methods end in an options object.

import { createRequire } from "node:module";
import { join } from "node:path";
import { root } from "./process.ts";

// The project's own TypeScript has no JavaScript API, so this uses the one that writes the API report.
const ts = createRequire(createRequire(import.meta.url).resolve("@microsoft/api-extractor"))("typescript");

export interface OptionsTaker {
  /** From the package's exports to the function or class. */
  readonly path: readonly string[];
  readonly kind: "function" | "constructor" | "method";
  readonly position: number;
  readonly names: readonly string[];
}

export function findOptionsTakers(): OptionsTaker[] {
  const host = { ...ts.sys, onUnRecoverableConfigFileDiagnostic() {} };
  const { options } = ts.getParsedCommandLineOfConfigFile(join(root, "tsconfig.build.json"), {}, host);
  const program = ts.createProgram([join(root, "src/index.ts")], options);
  const checker = program.getTypeChecker();
  const [found, seen] = [[] as OptionsTaker[], new Set<unknown>()];
  const isInternal = (node: any) => ts.getJSDocTags(node).some((tag: any) => tag.tagName.text === "internal");
  const isPublic = (node: any) =>
    !(ts.getCombinedModifierFlags(node) & ts.ModifierFlags.NonPublicAccessibilityModifier) && !isInternal(node);

  const optionsOf = (parameter: any): string[] => {
    const declaration = parameter?.valueDeclaration;
    const type = parameter && checker.getNonNullableType(checker.getTypeOfSymbol(parameter));
    const isNamed = /^(options|given)$/.test(parameter?.name);
    if (!isNamed || declaration?.dotDotDotToken) return [];
    const properties = type.getProperties().filter(({ declarations }: any) => !declarations?.some(isInternal));
    return properties.map(({ name }: any) => name);
  };
  const add = (path: string[], kind: OptionsTaker["kind"], signatures: any[]) => {
    for (const { parameters, declaration } of signatures) {
      const names = optionsOf(parameters.at(-1));
      if (names.length > 0 && (!declaration || isPublic(declaration)))
        found.push({ path, kind, position: parameters.length - 1, names });
    }
  };
  const addMembers = (path: string[], kind: OptionsTaker["kind"], owner: any) => {
    for (const member of owner.getProperties()) {
      const [declaration] = member.declarations ?? [];
      if (!declaration || seen.has(declaration) || /#/.test(member.name) || !isPublic(declaration)) continue;
      seen.add(declaration);
      add([...path, member.name], kind, checker.getTypeOfSymbol(member).getCallSignatures());
    }
  };
  const visit = (path: string[], exported: any): void => {
    const symbol = exported.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(exported) : exported;
    if (seen.has(symbol) || !(symbol.flags & ts.SymbolFlags.Value)) return;
    seen.add(symbol);
    if (symbol.flags & ts.SymbolFlags.ValueModule) {
      for (const inner of checker.getExportsOfModule(symbol)) visit([...path, inner.name], inner);
      return;
    }
    const type = checker.getTypeOfSymbol(symbol);
    add(path, "function", type.getCallSignatures());
    if (!(symbol.flags & ts.SymbolFlags.Class)) return;
    if (!(ts.getCombinedModifierFlags(symbol.valueDeclaration) & ts.ModifierFlags.Abstract))
      add(path, "constructor", type.getConstructSignatures());
    addMembers(path, "function", type);
    addMembers(path, "method", checker.getDeclaredTypeOfSymbol(symbol));
  };
  visit([], checker.getSymbolAtLocation(program.getSourceFile(join(root, "src/index.ts"))));
  return found;
}
