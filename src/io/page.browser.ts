import { invalidArgument } from "../core/errors.ts";
import type * as node from "./page.node.ts";
import { schemeOf } from "./paths.ts";

export const resolveAgainstPage: typeof node.resolveAgainstPage = (path) => {
  if (schemeOf(path) !== "") return path;
  // A worker has no document.
  const base = globalThis.document?.baseURI ?? location.href;
  if (!URL.canParse(path, base)) throw invalidArgument(`${JSON.stringify(path)} is no URL, relative to ${base}.`);
  return new URL(path, base).href;
};

export const isFallbackPage: typeof node.isFallbackPage = ({ headers, url }) =>
  /^text\/html/i.test(headers.get("Content-Type") ?? "") && !/\.html?$/i.test(new URL(url).pathname);
