import { Layer } from "../layers/layer.ts";

/** A layer that a functional model calls for its effect, though no output depends on it. */
export abstract class Ancillary extends Layer {
  protected override readonly autocast: boolean = false;
}
