// Triangular filters that are evenly spaced on the mel scale of pitch.

import { allocate } from "../../core/dtypes.ts";

export interface MelBands {
  readonly bins: number;
  readonly bands: number;
  readonly sampleRate: number;
  readonly lowerHertz: number;
  readonly upperHertz: number;
}

/** The mel scale as the HTK toolkit defines it. */
const melOf = (hertz: number): number => 1127 * Math.log1p(hertz / 700);

export const hertzPerBin = ({ sampleRate, bins }: MelBands): number => sampleRate / 2 / (bins - 1);

/** `[bins, bands]`: each frequency bin's share of each band. The bins before `firstBin` have none. */
export function melWeights(layout: MelBands, firstBin: number): Float64Array {
  const { bins, bands, lowerHertz, upperHertz } = layout;
  const weights = allocate("float64", bins * bands);
  const spacing = (melOf(upperHertz) - melOf(lowerHertz)) / (bands + 1);
  for (let bin = firstBin; bin < bins; bin++) {
    const position = (melOf(bin * hertzPerBin(layout)) - melOf(lowerHertz)) / spacing - 1;
    for (let band = 0; band < bands; band++) weights[bin * bands + band] = Math.max(1 - Math.abs(position - band), 0);
  }
  return weights;
}
