// Reports the progress of the downloads under a URL.

/** How much of a model has been downloaded. */
export interface DownloadProgress {
  readonly loadedBytes: number;
  /** The total size of the files that are known so far. It grows when one file refers to others. */
  readonly totalBytes: number;
}

interface Watcher {
  readonly prefix: string;
  readonly files: Map<string, { loaded: number; size: number }>;
  readonly listener: (progress: DownloadProgress) => void;
}

const watchers = new Set<Watcher>();

function report({ files, listener }: Watcher): void {
  const sum = (key: "loaded" | "size"): number => [...files.values()].reduce((bytes, file) => bytes + file[key], 0);
  listener({ loadedBytes: sum("loaded"), totalBytes: sum("size") });
}

/** Reports the downloads whose URLs start with `prefix` while `work` runs. The last report is always 100%. */
export async function watchDownloads<T>(
  prefix: string,
  listener: Watcher["listener"],
  work: () => Promise<T>,
): Promise<T> {
  const watcher: Watcher = { prefix, files: new Map(), listener };
  watchers.add(watcher);
  const result = await work().finally(() => watchers.delete(watcher));
  // Parts that no signature needs were never fetched.
  for (const file of watcher.files.values()) file.loaded = file.size;
  report(watcher);
  return result;
}

/** Wraps a response so that its body is counted as it arrives. `size` is that of the whole file, if known. */
export function metered(url: string, response: Response, size: number | undefined): Response {
  const interested = [...watchers].filter(({ prefix }) => url.startsWith(prefix));
  if (interested.length === 0 || !response.body) return response;
  const count = (bytes: number): void => {
    for (const watcher of interested) {
      const before = watcher.files.get(url)?.loaded ?? 0;
      // The same bytes may be downloaded twice, so the count is capped at the size.
      const loaded = Math.min(before + bytes, size ?? Number.POSITIVE_INFINITY);
      watcher.files.set(url, { loaded, size: size ?? loaded });
      if (watchers.has(watcher)) report(watcher);
    }
  };
  const counter = new TransformStream<Uint8Array, Uint8Array>({
    start: () => count(0),
    transform(chunk, controller) {
      count(chunk.length);
      controller.enqueue(chunk);
    },
  });
  return Object.defineProperty(new Response(response.body.pipeThrough(counter), response), "url", {
    value: response.url,
  });
}
