// What differs in a browser. Node has no page.

/** In a page, a path without a scheme is a URL relative to it. */
export const resolveAgainstPage = (path: string): string => path;

/** Whether an answer is a site's own page, which many servers send in place of a missing file. */
export const isFallbackPage = (_response: Response): boolean => false;
