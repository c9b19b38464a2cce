// Keeps the credentials that a URL may hold out of errors, warnings and printed text.

const URL_IN_TEXT = /\b([a-z][a-z\d+.-]{0,30}:\/\/)([^\s"]+)/gi;
/** Punctuation at the end belongs to the sentence around the URL. */
const PUNCTUATION = /[.,:;)'\]]{1,3}$/;

function withoutSecretsOf(scheme: string, rest: string): string {
  const isWeb = /https?:\/\/$/i.test(scheme);
  // In a bucket's path, a question mark is usually a wildcard, and a name before an @ may be a container's.
  const query = rest.search(isWeb ? /[?#]/ : /\?(?=[^/=]{1,100}=)/);
  const location = query < 0 ? rest : rest.slice(0, query) + (PUNCTUATION.exec(rest)?.[0] ?? "");
  return scheme + location.replace(isWeb ? /^[^/]*@/ : /^[^/:]*:[^/]*@/, "");
}

/** The text with the query, the user and the password of each URL in it left out. */
export const withoutSecrets = (text: string): string =>
  text.includes("://") ? text.replace(URL_IN_TEXT, (_, scheme, rest) => withoutSecretsOf(scheme, rest)) : text;

/**
 * Sanitizes a network library's error for use as a `cause`. Only its name, code and message are kept, because its other
 * properties may hold the request's URL and headers.
 */
export function plainCause(error: unknown): Error {
  // Node's fetch says only "fetch failed", and keeps the reason in its cause.
  const reason = error instanceof TypeError && error.cause ? error.cause : error;
  const { name = "Error", message, code } = Object(reason) as { name?: string; message?: string; code?: unknown };
  return Object.assign(new Error(withoutSecrets(String(message || (code ?? reason)))), { name, code });
}
