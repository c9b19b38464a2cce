/** An object that users mistake for a tensor or a number says what it is under this key. See `describeValue`. */
export const DESCRIPTION = Symbol("description");
