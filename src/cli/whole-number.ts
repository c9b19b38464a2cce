import { InvalidArgumentError } from "commander";

/** Parses the value of a flag. */
export const wholeNumber = (minimum: number) => (text: string) => {
  if (/^\d{1,9}$/.test(text) && Number(text) >= minimum) return Number(text);
  throw new InvalidArgumentError(`It must be a whole number, at least ${minimum}.`);
};
