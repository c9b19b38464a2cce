/** A page has no end at which a message could still be read. */
export const atExit = (_listener: () => void) => (): void => {};
