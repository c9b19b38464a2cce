import { shuffle } from "../api/random/index.ts";
import type { Values } from "../core/create.ts";
import { blank, copyElements, fromNumbers, numbersOf } from "../core/elements.ts";
import { invalidArgument } from "../core/errors.ts";
import { formatShape, indicesUpTo } from "../core/shape.ts";
import type { HostTensor, Tensor } from "../core/tensor.ts";
import { checkCount } from "./names.ts";
import { toTensor } from "./targets.ts";

const DEFAULT_BATCH_SIZE = 32;

/** Tensors with one example in each row, served in batches. The last batch may be smaller. */
export class Batches {
  readonly count: number;
  readonly #tensors: readonly HostTensor[];
  readonly #examples: number;
  readonly #batchSize: number;

  constructor(data: readonly (Tensor | Values)[], batchSize = DEFAULT_BATCH_SIZE) {
    this.#tensors = data.map((value) => toTensor(value).host());
    this.#examples = this.#tensors[0].shape[0];
    if (!this.#examples || this.#tensors.some(({ shape }) => shape[0] !== this.#examples)) {
      const shapes = this.#tensors.map(({ shape }) => formatShape(shape)).join(" and ");
      throw invalidArgument(
        `The data needs a first axis of examples, not empty and the same for inputs and targets, but has ${shapes}.`,
      );
    }
    this.#batchSize = checkCount(batchSize, "batchSize");
    this.count = Math.ceil(this.#examples / this.#batchSize);
  }

  *epoch(shuffled = false): Generator<Tensor[]> {
    const inOrder = fromNumbers("int32", [this.#examples], indicesUpTo(this.#examples));
    const order = numbersOf(shuffled ? shuffle(inOrder).host() : inOrder);
    for (let start = 0; start < this.#examples; start += this.#batchSize) {
      const rows = order.subarray(start, start + this.#batchSize);
      yield this.#tensors.map((tensor) => {
        const [batch, width] = [blank(tensor.dtype, tensor.shape.with(0, rows.length)), tensor.size / this.#examples];
        for (let i = 0; i < rows.length; i++) copyElements(tensor, rows[i] * width, batch, i * width, width);
        return batch;
      });
    }
  }
}
