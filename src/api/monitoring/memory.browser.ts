/** Browsers do not tell a page how much memory it uses. */
export const processMemory: Readonly<Record<string, () => number>> = {};
