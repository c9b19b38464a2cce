// Matches one name against a pattern, as POSIX's fnmatch does.

const NAMED_CLASSES: Readonly<Record<string, RegExp>> = {
  alnum: /[a-z\d]/i,
  alpha: /[a-z]/i,
  blank: /[ \t]/,
  digit: /\d/,
  lower: /[a-z]/,
  punct: /[!-/:-@[-`{-~]/,
  space: /\s/,
  upper: /[A-Z]/,
  xdigit: /[a-f\d]/i,
};

/** A bracketed set, an escaped character, or any other. A `]` that comes first in a set belongs to it. */
const TOKEN = /\[([!^]|(?![!^]))((?:\[:\w+:\]|\\.|[^\\])(?:\[:\w+:\]|\\.|(?!\[:\w+:\])[^\]\\])*)\]|\\?(.)/gsu;
const SET_MEMBER = /\[:(\w+):\]|\\?(.)(?:-\\?(.))?/gsu;

type Test = (character: string) => boolean;

const pointOf = (character: string): number => character.codePointAt(0) ?? 0;

function setOf(members: string, isNegated: boolean): Test {
  const tests = [...members.matchAll(SET_MEMBER)].map(([, name, low, high = low]): Test => {
    if (name) return (character) => Object.hasOwn(NAMED_CLASSES, name) && NAMED_CLASSES[name].test(character);
    return (character) => pointOf(character) >= pointOf(low) && pointOf(character) <= pointOf(high);
  });
  return (character) => tests.some((test) => test(character)) !== isNegated;
}

export const hasWildcards = (pattern: string): boolean => /[*?[\\]/.test(pattern);

export function nameMatcher(pattern: string): (name: string) => boolean {
  const tokens = [...pattern.matchAll(TOKEN)].map(([token, negation, members, literal]): Test | "*" => {
    if (token === "*") return token;
    if (token === "?") return () => true;
    return members ? setOf(members, negation !== "") : (character) => character === literal;
  });
  // A mismatch goes back only to the last star. A regular expression could take exponential time.
  return (name) => {
    const characters = [...name];
    let [token, position, star, starEnd] = [0, 0, -1, 0];
    while (position < characters.length) {
      const test = tokens[token];
      if (test === "*") [star, starEnd] = [token++, position];
      else if (test?.(characters[position])) [token, position] = [token + 1, position + 1];
      else if (star >= 0) [token, position] = [star + 1, ++starEnd];
      else return false;
    }
    return tokens.slice(token).every((rest) => rest === "*");
  };
}
