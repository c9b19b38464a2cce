// Keeps a fixed number of calls in flight.

export const CLIENTS = 16;

/** Calls a second. The first calls compile the model, and are not counted. */
export async function throughput(call: () => Promise<unknown>, seconds: number, onWarm = () => {}): Promise<number> {
  const together = (client: () => Promise<unknown>) => Promise.all(Array.from({ length: CLIENTS }, client));
  await together(async () => {
    for (let i = 0; i < 3; i++) await call();
  });
  onWarm();
  const start = performance.now();
  let count = 0;
  await together(async () => {
    for (; performance.now() - start < 1000 * seconds; count++) await call();
  });
  return (1000 * count) / (performance.now() - start);
}
