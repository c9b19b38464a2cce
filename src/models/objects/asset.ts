import { fromValues } from "../../core/create.ts";
import { type HostTensor, Tensor } from "../../core/tensor.ts";
import { type PathLike, toPath } from "../../io/files.ts";

/**
 * A file that a model needs, such as a vocabulary. As a tensor it is the file's path. `save` copies the file into the
 * SavedModel, and the saved functions then get the path of that copy.
 */
export class Asset extends Tensor<"string"> {
  readonly path: string;

  constructor(path: PathLike) {
    super("string", []);
    this.path = toPath(path);
  }

  /** @internal */
  host(): HostTensor<"string"> {
    return fromValues(this.path, "string");
  }

  override toString(): string {
    return `Asset ${JSON.stringify(this.path)}`;
  }
}
