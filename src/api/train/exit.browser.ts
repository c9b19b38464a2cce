/** A browser has no exit event at which a warning could still be seen. */
export const atExit = (_listener: () => void) => (): void => {};
