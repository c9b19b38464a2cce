// The types of layers' inputs and outputs: a tensor, or tensors in arrays and records.

import type { Values } from "../core/create.ts";
import type { Shape } from "../core/shape.ts";
import type { Tensor } from "../core/tensor.ts";
import type { KerasTensor } from "./input.ts";

/** A value, or arrays and records of such values. */
export type Structure<T> = T | readonly Structure<T>[] | { readonly [name: string]: Structure<T> };

/** A tensor, or arrays and records of tensors. */
export type Tensors = Structure<Tensor>;

/** The structure `T` with a `Leaf` in place of each tensor. */
export type Each<T, Leaf> = Tensors extends T
  ? Structure<Leaf>
  : T extends Tensor
    ? Leaf
    : { [K in keyof T]: Each<T[K], Leaf> };

/** The shape of each tensor of `T`. */
export type Shapes<T> = Each<T, Shape>;

/** The mask of each tensor of `T` that has one, or `undefined` if none has. */
export type MasksOf<T> = Each<T, Tensor | undefined> | undefined;

/** Tensors or plain values for each tensor of `T`. */
export type Given<T> = Each<T, Tensor | Values>;

/** A `KerasTensor` for each tensor of `T`. */
export type KerasTensorsOf<T> = Each<T, KerasTensor>;

/** A tensor for each `KerasTensor` of `T`. */
export type Concrete<T> =
  Structure<KerasTensor> extends T
    ? Tensors
    : T extends KerasTensor
      ? Tensor
      : { -readonly [K in keyof T]: Concrete<T[K]> };

/** Call options in which tensors may be replaced by `KerasTensor`s. */
export type SymbolicOptions<T> = { [K in keyof T]: T[K] | Structure<KerasTensor | undefined> };
