// Finds the user's code in stack traces. Engines keep ten frames, and an op is often called from deeper than that.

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

const MAX_FRAMES = 200;
/** Every traced op pays for this many. A user's call of an op is nearer than that, unless a built-in layer made it. */
const MAX_CALLER_FRAMES = 20;

const isFrame = (line: string): boolean => /^\s+at /.test(line);
const framesOf = (stack = ""): string[] => stack.split("\n").filter(isFrame);
/** `file:line:column`, or what stands for it in a built-in function. */
const locationOf = (frame: string): string => /^\s+at (?:async )?(?:.*? \()?(.*?)\)?$/.exec(frame)?.[1] ?? "";

let ownFolder: string | null | undefined;

/** `null` where the library is bundled with the program, so that their frames cannot be told apart. */
function findOwnFolder(): string | null {
  const [frame = ""] = framesOf(withFrameLimit(1, () => new Error().stack));
  const pattern =
    /^(?:file:\/\/)?(.*[\\/](?:src(?=[\\/]core[\\/]stack\.)|dist(?=[\\/].*(?:tensorloom|stack)\.js))[\\/])/;
  return pattern.exec(locationOf(frame))?.[1] ?? null;
}

function isUsers(location: string | null | undefined): boolean {
  if (ownFolder === undefined) ownFolder = findOwnFolder();
  if (!location || /^(node:|<anonymous>|native|index \d)/.test(location)) return false;
  return ownFolder === null || !location.includes(ownFolder);
}

const isUsersFrame = (frame: string): boolean => isUsers(locationOf(frame));

/** Keeps the user's frames, and of each run of other frames only the first and the last. */
function condensed(frames: readonly string[]): string[] {
  const users = frames.map(isUsersFrame);
  return frames.filter((_, i) => i === 0 || users[i] || users[i - 1] || users[i + 1]);
}

const deepFrames = (): string[] => framesOf(withFrameLimit(MAX_FRAMES, () => new Error().stack));

/**
 * Makes sure that an error's stack shows the user's code, by adding the present stack if it does not. Call it where an
 * error is made, and where one from background work reaches a call that the user awaits.
 */
export function showCaller<E>(error: E): E {
  if (!(error instanceof Error) || !error.stack) return error;
  const frames = framesOf(error.stack);
  if (frames.length === 0 || (frames.some(isUsersFrame) && ownFolder !== null)) return error;
  const present = deepFrames();
  if (!present.some(isUsersFrame)) return error;
  const lines = error.stack.split("\n");
  const head = lines.slice(0, lines.findIndex(isFrame));
  const own = ownFolder === null ? [...frames, ...present] : [...frames.slice(0, 3), ...condensed(present).slice(1)];
  error.stack = [...head, ...new Set(own)].join("\n");
  return error;
}

/** Formatting a frame, through source maps perhaps, is slow, so it is done once for each place in the code. */
const callerLocations = new Map<string, string | undefined>();

/** Where the user's code made the present call, as `file:line:column`. Only V8 tells. */
export function callerLocation(): string | undefined {
  if (!isUsers("?") || ownFolder === null) return undefined;
  const usual = Error.prepareStackTrace;
  if (!Reflect.set(Error, "prepareStackTrace", (_: Error, sites: NodeJS.CallSite[]) => sites)) return undefined;
  let sites: unknown;
  try {
    sites = withFrameLimit(MAX_CALLER_FRAMES, () => new Error().stack);
  } finally {
    Error.prepareStackTrace = usual;
  }
  const site = Array.isArray(sites) && (sites as NodeJS.CallSite[]).find((found) => isUsers(found.getFileName()));
  if (!site) return undefined;
  const key = `${site.getFileName()}:${site.getLineNumber()}:${site.getColumnNumber()}`;
  if (!callerLocations.has(key)) callerLocations.set(key, deepFrames().map(locationOf).find(isUsers));
  return callerLocations.get(key);
}
