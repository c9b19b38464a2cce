// Finds the user's code in stack traces. Engines keep ten frames, and an op is often called from deeper than that.
// Formatting a stack may load the library's source map, which is large, so that is left until there is an error to show.

const MAX_FRAMES = 200;
/** How many frames are captured for each traced op. The user's call is always within this many. */
const MAX_CALLER_FRAMES = 20;

/** V8 and JavaScriptCore read the limit whenever a stack is captured. */
function withFrameLimit<T>(limit: number, capture: () => T): T {
  const usual = Error.stackTraceLimit;
  // `Reflect.set` does not throw where the built-ins are frozen.
  Reflect.set(Error, "stackTraceLimit", limit);
  try {
    return capture();
  } finally {
    Reflect.set(Error, "stackTraceLimit", usual);
  }
}

/** Gives a new error a stack that is deep enough to reach the user's code. */
export function captureDeepStack(error: Error): void {
  withFrameLimit(MAX_FRAMES, () => Error.captureStackTrace?.(error, error.constructor));
}

const isFrame = (line: string): boolean => /^\s+at /.test(line);
const framesOf = (stack = ""): string[] => stack.split("\n").filter(isFrame);
/** `file:line:column`, or what stands for it in a built-in function. */
const locationOf = (frame = ""): string => /^\s+at (?:async )?(?:.*? \()?(.*?)\)?$/.exec(frame)?.[1] ?? "";

const OWN_FOLDER =
  /^(?:file:\/\/)?(.*[\\/](?:src(?=[\\/]core[\\/]stack\.)|dist(?=[\\/].*(?:tensorloom|stack)\.js))[\\/])/;

/**
 * Returns a test for the user's own files, given the location of this file. It is `undefined` if the library is bundled
 * with the program, since their frames then look alike.
 */
function usersFilter(ownLocation: string): ((location: string | null | undefined) => boolean) | undefined {
  const folder = OWN_FOLDER.exec(ownLocation)?.[1];
  if (!folder) return undefined;
  return (location) =>
    !!location && !location.includes(folder) && !/^(node:|<anonymous>|native|index \d)/.test(location);
}

/**
 * Rewrites an error's stack to show the user's code. It drops the library's inner frames, and adds the current stack if
 * the error came from background work.
 */
export function showCaller<E>(error: E): E {
  if (!(error instanceof Error) || !error.stack) return error;
  const present = framesOf(withFrameLimit(MAX_FRAMES, () => new Error().stack));
  const isUsers = usersFilter(locationOf(present[0]));
  const own = framesOf(error.stack);
  if (!isUsers || own.length === 0) return error;
  const frames = own.map(locationOf).some(isUsers) ? own : [...own, ...present];
  const users = frames.map(locationOf).map(isUsers);
  if (!users.includes(true)) return error;
  const kept = frames.filter((_, i) => i < 3 || users[i] || users[i + 1]);
  const lines = error.stack.split("\n");
  error.stack = [...lines.slice(0, lines.findIndex(isFrame)), ...kept].join("\n");
  return error;
}

/** The location of the user's current call, as `file:line:column`. It is available only in V8. */
export function callerLocation(): string | undefined {
  const format = Error.prepareStackTrace;
  if (!Reflect.set(Error, "prepareStackTrace", (_: Error, sites: NodeJS.CallSite[]) => sites)) return undefined;
  let sites: NodeJS.CallSite[] | string | undefined;
  try {
    sites = withFrameLimit(MAX_CALLER_FRAMES, () => new Error().stack) as typeof sites;
  } finally {
    Error.prepareStackTrace = format;
  }
  if (!Array.isArray(sites)) return undefined;
  const isUsers = usersFilter(sites[0]?.getFileName() ?? "");
  const site = isUsers && sites.find((found) => isUsers(found.getFileName()));
  if (!site) return undefined;
  // The usual formatter knows the program's source maps.
  return locationOf(framesOf(String(format?.(new Error(), [site]) ?? `  at ${site}`))[0]) || undefined;
}
