const BITS = 4;
const WIDTH = 1 << BITS;

/** A branch of the tree or, at height 0, an item. `undefined` stands for a part that has no items. */
type Node = unknown;
type Branch = readonly Node[] | undefined;

const digitOf = (index: number, height: number): number => (index >>> (BITS * (height - 1))) & (WIDTH - 1);

function replace(node: Node, height: number, index: number, item: unknown): Node {
  if (height === 0) return item;
  const children = (node as Branch)?.slice() ?? [];
  const digit = digitOf(index, height);
  children[digit] = replace(children[digit], height - 1, index, item);
  return children;
}

function merge<T>(a: Node, b: Node, height: number, combine: (a: T, b: T) => T): Node {
  if (a === undefined || b === undefined) return a ?? b;
  if (height === 0) return combine(a as T, b as T);
  const children = (a as Node[]).slice();
  (b as Node[]).forEach((child, digit) => {
    children[digit] = merge(children[digit], child, height - 1, combine);
  });
  return children;
}

function collect<T>(node: Node, height: number, prefix: number, found: [number, T][]): void {
  if (node === undefined) return;
  if (height === 0) found.push([prefix, node as T]);
  else
    for (const [digit, child] of (node as Node[]).entries()) collect(child, height - 1, prefix * WIDTH + digit, found);
}

/**
 * An immutable array with holes, held as a shallow tree. A changed version shares all but one path with the old one,
 * so a loop can write an item in each iteration, and keep every version for its gradient, without copying the rest.
 */
export class PersistentArray<T> {
  readonly #root: Node;
  readonly #height: number;

  constructor(root: Node = undefined, height = 1) {
    this.#root = root;
    this.#height = height;
  }

  static from<T>(entries: Iterable<readonly [number, T]>): PersistentArray<T> {
    let array = new PersistentArray<T>();
    for (const [index, item] of entries) array = array.with(index, item);
    return array;
  }

  #holds(index: number): boolean {
    return index < WIDTH ** this.#height;
  }

  #taller(): PersistentArray<T> {
    return new PersistentArray([this.#root], this.#height + 1);
  }

  get(index: number): T | undefined {
    if (!this.#holds(index)) return undefined;
    let node = this.#root;
    for (let height = this.#height; height > 0; height--) node = (node as Branch)?.[digitOf(index, height)];
    return node as T | undefined;
  }

  with(index: number, item: T | undefined): PersistentArray<T> {
    if (!this.#holds(index)) return this.#taller().with(index, item);
    return new PersistentArray(replace(this.#root, this.#height, index, item), this.#height);
  }

  /** Merges two arrays. Only the subtrees in which both have items are visited. */
  union(other: PersistentArray<T>, combine: (a: T, b: T) => T): PersistentArray<T> {
    if (this.#height < other.#height) return this.#taller().union(other, combine);
    if (this.#height > other.#height) return this.union(other.#taller(), combine);
    return new PersistentArray(merge(this.#root, other.#root, this.#height, combine), this.#height);
  }

  /** The items with their indices, in order, without the holes. */
  entries(): [number, T][] {
    const found: [number, T][] = [];
    collect(this.#root, this.#height, 0, found);
    return found;
  }
}
