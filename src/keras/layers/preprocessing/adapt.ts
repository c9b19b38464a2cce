// The base of layers that learn from data with `adapt` instead of by gradients.

import type { Values } from "../../../core/create.ts";
import { blame, failedPrecondition, invalidArgument } from "../../../core/errors.ts";
import { checkOptions } from "../../../core/options.ts";
import { Tensor } from "../../../core/tensor.ts";
import type { Variable } from "../../../ops/state/variable.ts";
import { checkCount } from "../../names.ts";
import type { KerasConfig } from "../../serialization.ts";
import { Layer } from "../layer.ts";

/** @internal The statistics that one `adapt` call has gathered so far. The layer itself changes only in `finish`. */
export interface Adaptation {
  update(batch: Tensor): void;
  finish(): void;
}

/** The options of `adapt` on a dataset. */
export interface AdaptOptions {
  /** The most batches to read. An endless dataset needs it. */
  readonly steps?: number;
  readonly signal?: AbortSignal;
}

/** A preprocessing layer with `adapt`. */
export abstract class AdaptableLayer extends Layer {
  #isAdapting = false;
  #revision = 0;

  /**
   * @internal A counter that changes when `adapt` starts and ends, so that traces with older learned values can be
   * dropped.
   */
  get revision(): number {
    return this.#revision;
  }

  /** @internal */
  protected override checkUsable(): void {
    if (this.#isAdapting) throw failedPrecondition(`${this.name} is still adapting. Await its adapt(dataset) first.`);
  }

  override getConfig(): KerasConfig {
    this.checkUsable();
    return super.getConfig();
  }

  /** @internal */
  override savedVariables(): Variable[] {
    this.checkUsable();
    return super.savedVariables();
  }

  /**
   * Checkpoints ask this of each layer that they save.
   * @internal
   */
  override refuseUnreachable(isAccountedFor?: (variable: Variable) => boolean): void {
    this.checkUsable();
    super.refuseUnreachable(isAccountedFor);
  }

  /** @internal */
  protected abstract startAdapting(isDataset: boolean): Adaptation;

  /** Learns from all of `data`, in place of anything learned before. */
  adapt(data: Tensor | Values): void;
  /** Learns from a dataset's batches. Of a batch such as `[features, labels]`, only the first tensor counts. */
  adapt(data: AsyncIterable<unknown>, options?: AdaptOptions): Promise<void>;
  adapt(data: Tensor | Values | AsyncIterable<unknown>, options: AdaptOptions = {}): void | Promise<void> {
    checkOptions("AdaptableLayer.adapt", options, ["steps", "signal"]);
    if (Symbol.asyncIterator in Object(data)) return this.#adaptToBatches(data as AsyncIterable<unknown>, options);
    this.checkUsable();
    this.#revision++;
    try {
      const adaptation = this.startAdapting(false);
      adaptation.update(this.#toBatch(data));
      adaptation.finish();
    } catch (error) {
      throw blame(error, this.name);
    }
  }

  #toBatch(data: unknown): Tensor {
    return data instanceof Tensor ? data.operand() : this.convertValues(data as Values);
  }

  async #adaptToBatches(batches: AsyncIterable<unknown>, { steps, signal }: AdaptOptions): Promise<void> {
    this.checkUsable();
    this.#isAdapting = true;
    this.#revision++;
    try {
      const most = steps === undefined ? Number.POSITIVE_INFINITY : checkCount(steps, "adapt: steps");
      const adaptation = this.startAdapting(true);
      let count = 0;
      for await (const element of batches) {
        signal?.throwIfAborted();
        const batch = this.#toBatch(Array.isArray(element) && element[0] instanceof Tensor ? element[0] : element);
        await batch.settled();
        adaptation.update(batch);
        if (++count === most) break;
      }
      if (count === 0) throw invalidArgument("adapt was given a dataset with no batches.");
      this.#isAdapting = false;
      adaptation.finish();
    } catch (error) {
      throw blame(error, this.name);
    } finally {
      this.#isAdapting = false;
      this.#revision++;
    }
  }
}
