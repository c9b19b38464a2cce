// Reports a failure as one line, with an exit code for its kind.

import { CommanderError } from "commander";
import { messageOf, type StatusCode, StatusError } from "../core/errors.ts";
import { withoutSecrets } from "../core/secrets.ts";
import { plain } from "./print.ts";

const OTHER_FAILURE = 1;
const BAD_USAGE = 2;

const EXIT_CODES: Partial<Record<StatusCode, number>> = {
  INVALID_ARGUMENT: BAD_USAGE,
  OUT_OF_RANGE: BAD_USAGE,
  NOT_FOUND: 3,
  DATA_LOSS: 4,
  UNIMPLEMENTED: 5,
  PERMISSION_DENIED: 6,
};

export const EXIT_CODES_HELP = `
Exit codes: 0 success, 1 other failure, 2 wrong usage or input, 3 not found,
4 damaged file, 5 not supported, 6 permission denied.`;

export function exitCodeOf(error: unknown): number {
  // Commander also throws to end --help and --version.
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : BAD_USAGE;
  return (error instanceof StatusError && EXIT_CODES[error.code]) || OTHER_FAILURE;
}

export const errorLine = (message: string): string => plain(withoutSecrets(message).trim().replaceAll("\n", " "));

export function report(error: unknown): void {
  if (!(error instanceof CommanderError)) console.error(errorLine(`error: ${messageOf(error)}`));
}
