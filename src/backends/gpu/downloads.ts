// Reads buffers back in pieces, so that the staging memory of all reads together stays within an allowance.

import type { GpuBuffer, GpuContext } from "./context.ts";

export class Downloads {
  readonly #context: GpuContext;
  #stagedBytes = 0;
  #waiting: (() => void)[] = [];

  constructor(context: GpuContext) {
    this.#context = context;
  }

  async #readPiece(buffer: GpuBuffer, offset: number, piece: Uint8Array, allowance: number): Promise<void> {
    while (this.#stagedBytes + piece.length > allowance) await new Promise<void>((wake) => this.#waiting.push(wake));
    this.#stagedBytes += piece.length;
    try {
      await this.#context.read(buffer, offset, piece);
    } finally {
      this.#stagedBytes -= piece.length;
      for (const wake of this.#waiting.splice(0)) wake();
    }
  }

  /** Nothing may write the buffer until this has ended. The allowance is a multiple of four bytes. */
  async read(buffer: GpuBuffer, length: number, allowance: number): Promise<ArrayBuffer> {
    const bytes = new Uint8Array(length);
    for (let offset = 0; offset < length; offset += allowance)
      await this.#readPiece(buffer, offset, bytes.subarray(offset, offset + allowance), allowance);
    return bytes.buffer;
  }
}
