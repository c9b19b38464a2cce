import { invalidArgument } from "../../core/errors.ts";
import { formatShape, type PartialShape, shapesCompatible } from "../../core/shape.ts";

/** The shape of the slice of `data` that each element of `ids` stands for. `data` must start with the shape of `ids`. */
export function shapeAfter(data: PartialShape, ids: PartialShape, dataName: string, idsName: string): PartialShape {
  if (!data || !ids) return null;
  if (!shapesCompatible(data.slice(0, ids.length), ids)) {
    throw invalidArgument(
      `${dataName} ${formatShape(data)} must start with the shape of ${idsName} ${formatShape(ids)}.`,
    );
  }
  return data.slice(ids.length);
}
