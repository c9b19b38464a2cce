import { unimplemented } from "./errors.ts";

/** The browser build's replacement for a function, class or object that needs Node. Any use of it throws. */
export function refusal(name: string): unknown {
  function refuse(): never {
    throw unimplemented(`${name} needs Node, and is not available in a browser.`);
  }
  return new Proxy(refuse, { get: (target, key) => Reflect.get(target, key) ?? (key === "then" ? undefined : refuse) });
}
