import { isDeepStrictEqual } from "node:util";
import type { Request } from "./host";
import type { State } from "./state";

/** The names of the inputs that differ from the stored ones. */
export function changedInputs({ inputs }: Request, state: State): string[] {
  const names = Object.keys({ ...inputs, ...state.inputs });
  return names.filter((name) => !isDeepStrictEqual(inputs[name], state.inputs[name]));
}

/** Whether the request needs an apply even if the live state is right, because destroy sees only what was stored. */
export function isEdited(request: Request, state: State | undefined): boolean {
  if (!state || state.partial) return true;
  return changedInputs(request, state).length > 0 || !isDeepStrictEqual(request.secretPaths, state.secretPaths);
}
