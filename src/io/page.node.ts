// The Node versions of functions that depend on the web page in a browser.

/** In a page, a path without a scheme is a URL relative to it. */
export const resolveAgainstPage = (path: string): string => path;

/** Whether a response is a fallback HTML page, which many servers send for a missing file. */
export const isFallbackPage = (_response: Response): boolean => false;
