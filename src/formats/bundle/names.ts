// A bundle is the files that share a prefix: one index, and a data file for each shard.

import { editPath, withSuffix } from "../../io/paths.ts";

const SUFFIX = /\.(index|data-\d{5,}-of-\d{5,})$/;

const fiveDigits = (number: number): string => String(number).padStart(5, "0");

export const indexPath = (prefix: string): string => withSuffix(prefix, ".index");

export const dataPath = (prefix: string, shard: number, shardCount: number): string =>
  withSuffix(prefix, `.data-${fiveDigits(shard)}-of-${fiveDigits(shardCount)}`);

/** The prefix of one of a bundle's files. Any other path is left as it is. */
export const prefixOf = (path: string): string => editPath(path, (location) => location.replace(SUFFIX, ""));
