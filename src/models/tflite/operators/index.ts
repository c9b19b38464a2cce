// Finds the translation of an operator.

import type { LiteOperator } from "../../../formats/tflite/file.ts";
import type { Translation } from "../site.ts";
import { ARRAY_OPERATORS } from "./arrays.ts";
import { CONTROL_OPERATORS } from "./control.ts";
import { CUSTOM_OPERATORS } from "./custom.ts";
import { flexTranslation } from "./flex.ts";
import { IMAGE_OPERATORS } from "./images.ts";
import { LOOKUP_OPERATORS } from "./lookups.ts";
import { MATH_OPERATORS } from "./math.ts";
import { PRODUCT_OPERATORS } from "./products.ts";
import { RECURRENT_OPERATORS } from "./recurrent.ts";
import { REDUCTION_OPERATORS } from "./reductions.ts";
import { STABLEHLO_OPERATORS } from "./stablehlo.ts";

const FAMILIES = [
  ARRAY_OPERATORS,
  CONTROL_OPERATORS,
  IMAGE_OPERATORS,
  LOOKUP_OPERATORS,
  MATH_OPERATORS,
  PRODUCT_OPERATORS,
  RECURRENT_OPERATORS,
  REDUCTION_OPERATORS,
  STABLEHLO_OPERATORS,
];

export const BUILTINS: ReadonlyMap<string, Translation> = new Map(FAMILIES.flatMap((family) => Object.entries(family)));
const CUSTOMS = new Map(Object.entries(CUSTOM_OPERATORS));

export const translationOf = ({ name, isCustom }: LiteOperator): Translation | undefined =>
  isCustom ? (CUSTOMS.get(name) ?? flexTranslation(name)) : BUILTINS.get(name);
