/** Hands out parts of one piece of a GPU's memory, each from the first gap that fits it. */
export class DeviceRegion {
  /** In the order of their addresses. */
  readonly #gaps: { start: number; end: number }[];

  constructor(start: number, size: number) {
    this.#gaps = [{ start, end: start + size }];
  }

  take(size: number): number | undefined {
    const gap = this.#gaps.find(({ start, end }) => end - start >= size);
    if (!gap) return undefined;
    gap.start += size;
    if (gap.start === gap.end) this.#gaps.splice(this.#gaps.indexOf(gap), 1);
    return gap.start - size;
  }

  giveBack(address: number, size: number): void {
    const gaps = this.#gaps;
    const next = 1 + gaps.findLastIndex(({ start }) => start < address);
    const [joinsBefore, joinsAfter] = [gaps[next - 1]?.end === address, gaps[next]?.start === address + size];
    const joined = {
      start: joinsBefore ? gaps[next - 1].start : address,
      end: joinsAfter ? gaps[next].end : address + size,
    };
    gaps.splice(next - Number(joinsBefore), Number(joinsBefore) + Number(joinsAfter), joined);
  }
}
