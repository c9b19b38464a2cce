// What a model needs in order to be initialized, trained or saved, and not in order to be called. `tf.keras` fills this table
// in, through `training/register.ts`. A page that only runs a model through `tf.loadModel` therefore fetches none of it.

import type { PARTS } from "./training/register.ts";

export const training = {} as typeof PARTS;
