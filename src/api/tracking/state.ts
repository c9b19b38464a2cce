import { EAGER, inContext } from "../../core/context.ts";
import { invalidArgument } from "../../core/errors.ts";
import { refuseStaleRead, writeInOrder } from "../../core/queue.ts";
import { formatShape, shapesCompatible } from "../../core/shape.ts";
import { Variable } from "../../ops/state/variable.ts";
import { variableOf } from "../../ops/state/variables.ts";
import { isTrackable, type SavedState } from "./children.ts";

/**
 * Accesses the variable's storage directly, since a deferred value may be assigned while a function is being traced.
 */
function stateOfVariable(variable: Variable): SavedState {
  const { name, dtype, partialShape, handle } = variable;
  // A variable on another device can be accessed only through ops.
  const storage = handle.handler ? undefined : variableOf(handle.host());
  return {
    attribute: "VARIABLE_VALUE",
    label: name,
    suffixes: [""],
    read() {
      if (!storage) return [inContext(EAGER, () => variable.read())];
      refuseStaleRead(`The variable ${name}`);
      return [storage.read()];
    },
    check([saved]) {
      if (saved.dtype === dtype && shapesCompatible(saved.dims, partialShape)) return;
      throw invalidArgument(
        `the checkpoint holds ${saved.dtype} ${formatShape(saved.dims)}, ` +
          `but the variable ${name} is ${dtype} ${formatShape(partialShape)}.`,
      );
    },
    write: ([saved]) =>
      storage ? writeInOrder(() => storage.write(saved)) : inContext(EAGER, () => variable.assign(saved)),
  };
}

export function savedStateOf(object: object): SavedState | undefined {
  if (object instanceof Variable) return stateOfVariable(object);
  return isTrackable(object) ? object.savedState?.() : undefined;
}
