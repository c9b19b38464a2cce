// Records a pipeline's provenance while its snapshot is written: which files it read, and whether each callback ran the
// same ops for every element. Only if it did can one trace of the callback represent all its calls.

import "../../graph/control-flow/gradients/index.ts";
import { withRecorder } from "../../autodiff/recording.ts";
import type { Attrs } from "../../core/attrs.ts";
import type { Op, Recorder } from "../../core/dispatch.ts";
import { isHandle } from "../../core/dtypes.ts";
import { stringsOf } from "../../core/elements.ts";
import { mapComponents } from "../../core/nest.ts";
import { HostTensor, Tensor } from "../../core/tensor.ts";
import { encodeText } from "../../core/text.ts";
import { crc32c } from "../../formats/checksum.ts";
import { variableOf } from "../../ops/state/variables.ts";
import type { StageCallback } from "../callback.ts";
import { tensorsIn } from "../elements.ts";
import type { CallShapes } from "./describe.ts";
import type { SourceDigests } from "./digests.ts";

const labels = new WeakMap<Tensor, string>();
let labelCount = 0;

/** Identifies a tensor that a callback captured: by its value if that is in host memory, and otherwise by identity. */
function labelOf(tensor: Tensor): string {
  let label = labels.get(tensor);
  if (label) return label;
  if (tensor instanceof HostTensor && !tensor.isOnDevice && !isHandle(tensor.dtype)) {
    const pieces = tensor.dtype === "string" ? stringsOf(tensor) : [tensor.rawBytes()];
    label = `${tensor.dtype}[${tensor.dims}]${pieces.reduce((sum, piece) => crc32c(piece, sum + piece.length), 0)}`;
  } else label = `#${labelCount++}`;
  labels.set(tensor, label);
  return label;
}

/** A checksum of the ops that one call ran. It does not depend on the values of the arguments. */
class CallRecord implements Recorder {
  checksum = 0;
  readonly #own: Map<Tensor, number>;

  constructor(args: readonly Tensor[]) {
    this.#own = new Map(args.map((tensor, i) => [tensor, i]));
  }

  note(text: string, inputs: readonly Tensor[] = [], outputs: readonly Tensor[] = []): void {
    const operands = inputs.map((input) => this.#own.get(input) ?? labelOf(input));
    this.checksum = crc32c(encodeText(`${text}(${operands})`), this.checksum);
    for (const output of outputs) this.#own.set(output, this.#own.size);
  }

  isWatching(): boolean {
    return false;
  }

  recordOp({ name }: Op, inputs: readonly Tensor[], attrs: Attrs, outputs: readonly Tensor[]): void {
    // Under a global seed, each eager draw has another `seed2`.
    const settings = Object.entries(attrs).filter(([key]) => key !== "seed2");
    this.note(`${name}${settings.map(String)}`, inputs, outputs);
  }

  recordCall(inputs: readonly Tensor[], outputs: readonly Tensor[]): void {
    this.note("call", inputs, outputs);
  }

  recordVariable(handle: Tensor): void {
    if (handle instanceof HostTensor) this.note("variable", [variableOf(handle).peek()]);
  }
}

export class Provenance {
  /** The digest of each file, from just before it was first read. */
  readonly #files = new Map<string, string | undefined>();
  readonly #digests: SourceDigests;
  /** The provenance of a later snapshot in the same pipeline, which is being written from this one's elements. */
  readonly #outer: Provenance | undefined;
  /** For each callback, the checksum of its ops for each combination of argument shapes (as JSON). */
  readonly #checksums = new WeakMap<StageCallback, Map<string, number>>();
  #digesting: Promise<void> = Promise.resolve();
  #isTracked = true;

  constructor(digests: SourceDigests, outer?: Provenance) {
    [this.#digests, this.#outer] = [digests, outer];
  }

  /** Records that the elements depend on something besides the pipeline's description and its files. */
  markUntracked(): void {
    this.#isTracked = false;
    this.#outer?.markUntracked();
  }

  noteFile(path: string): Promise<void> {
    this.#digesting = this.#digesting.then(async () => {
      if (!this.#files.has(path)) this.#files.set(path, await this.#digests.of(path));
      await this.#outer?.noteFile(path);
    });
    return this.#digesting;
  }

  /** Wraps `call`, and compares the ops of each call with those of earlier calls. */
  watch(callback: StageCallback, call: (args: unknown[]) => unknown): (args: unknown[]) => unknown {
    const checksums = this.#checksums.get(callback) ?? new Map<string, number>();
    this.#checksums.set(callback, checksums);
    return (args) => {
      if (!this.#isTracked) return call(args);
      const tensors = tensorsIn(args);
      const record = new CallRecord(tensors);
      const result = withRecorder(record, () => call(args));
      mapComponents(result, (leaf) => {
        record.note(leaf instanceof Tensor ? "" : String(leaf), leaf instanceof Tensor ? [leaf] : []);
        return leaf;
      });
      const shapes = JSON.stringify(tensors.map(({ partialShape }) => partialShape));
      if ((checksums.get(shapes) ?? record.checksum) !== record.checksum) this.markUntracked();
      checksums.set(shapes, record.checksum);
      return result;
    };
  }

  /** The shapes of a callback's arguments, once for each combination that it was called with. */
  shapesGivenTo(callback: StageCallback): CallShapes {
    return [...(this.#checksums.get(callback)?.keys() ?? [])].map((text) => JSON.parse(text));
  }

  async conclude(): Promise<{ files: [path: string, digest: string][]; isTracked: boolean }> {
    await this.#digesting;
    const files = [...this.#files].filter((entry): entry is [string, string] => entry[1] !== undefined);
    if (files.length < this.#files.size || !(await this.#digests.areUnchanged(files))) this.markUntracked();
    return { files: files.sort(([a], [b]) => (a < b ? -1 : 1)), isTracked: this.#isTracked };
  }
}
