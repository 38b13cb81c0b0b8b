import { isDeepStrictEqual } from "node:util";
import { formatPath, isRecord, mapValues, type Path, pickBy, type Values } from "../core/values";
import { argumentsIn, CONTEXT_KEY, type Context, FINAL_KEY, type Final } from "./wire";

export interface WithOptions {
  /** The new inputs. Their context also names the secrets that transforms and `ignoreChanges` have put there. */
  readonly news: Values;
  /**
   * Whether to leave the diff to the engine. It honours `replaceOnChanges` only in its own diff, which would find a
   * change here.
   */
  readonly engineDiffs: boolean;
}

/** Applies the effects of the resource's options to the inputs that `check` is given. */
export function withOptions(olds: Values, { [FINAL_KEY]: sent, ...news }: Values): WithOptions {
  const { secretPaths = [], ignoreChanges = [], replaceOnChanges = [] } = (sent ?? {}) as Partial<Final>;
  const context = news[CONTEXT_KEY] as Context;
  const oldPaths = (olds[CONTEXT_KEY] as Context | undefined)?.secretPaths;
  const roots = ignoreChanges.map((path) => /^\[?"?([\w*]+)/.exec(path)?.[1]);
  const isIgnored = ([name]: Path): boolean =>
    oldPaths !== undefined && roots.some((root) => root === name || root === "*");
  const isAsBefore = ([name = ""]: Path): boolean => isDeepStrictEqual(news[name], olds[name]);

  // An ignored value is the old one, and as secret as it was then.
  const declared = merged(context.secretPaths, secretPaths).filter((path) => !(isIgnored(path) && isAsBefore(path)));
  const paths = merged(declared, oldPaths?.filter(isIgnored) ?? []);
  // Another order of the same paths would count as a change, so the old order is kept.
  const unchanged = oldPaths?.length === paths.length && merged(oldPaths, paths).length === paths.length;
  const sameSet = unchanged && merged(paths, oldPaths).length === paths.length;
  return {
    news: { ...news, [CONTEXT_KEY]: { ...context, secretPaths: sameSet ? oldPaths : paths } },
    engineDiffs: replaceOnChanges.length > 0 && !isDeepStrictEqual(comparable(olds), comparable(news)),
  };
}

/** `paths`, and those of `more` that are not within one of them. */
function merged(paths: readonly Path[], more: readonly Path[]): Path[] {
  const known = new Set(paths.map(formatPath));
  return [...paths, ...more.filter((path) => !path.some((_, at) => known.has(formatPath(path.slice(0, at + 1)))))];
}

/** The arguments as the engine compares them. It treats a `null` field as absent, although in a patch they differ. */
function comparable(props: Values): unknown {
  const withoutNulls = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(withoutNulls);
    if (!isRecord(value)) return value;
    const given = pickBy(value, (field) => field !== null);
    return mapValues(given, withoutNulls);
  };
  return withoutNulls(argumentsIn(props));
}
