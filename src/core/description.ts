/**
 * The key under which an object that is easily mistaken for a tensor or a number describes itself. See `describeValue`.
 */
export const DESCRIPTION = Symbol("description");
