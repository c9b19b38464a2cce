/** In bytes. Tensors are array buffers, whose total includes those that await collection. */
export const processMemory: Readonly<Record<string, () => number>> = {
  resident: () => process.memoryUsage.rss(),
  heap: () => process.memoryUsage().heapUsed,
  array_buffers: () => process.memoryUsage().arrayBuffers,
};
