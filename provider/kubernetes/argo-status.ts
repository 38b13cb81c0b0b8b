import { isDeepStrictEqual } from "node:util";
import { isRecord, mapValues, pickBy, valueAt } from "../core/values";
import type { KubeObject } from "./objects";

/**
 * Whether this is an Argo CD Application whose status describes other sources than its spec has. It reports no
 * generation, but its status names the sources that it was compared with, and Argo CD itself judges by those.
 */
export function isOutdatedApplication(object: KubeObject): boolean {
  if (object.kind !== "Application" || !object.apiVersion.startsWith("argoproj.io/")) return false;
  const wanted = sourcesIn(valueAt(object, ["spec"]));
  const compared = valueAt(object, ["status", "sync", "comparedTo"]);
  return wanted !== undefined && compared !== undefined && !isDeepStrictEqual(wanted, sourcesIn(compared));
}

function sourcesIn(holder: unknown): unknown {
  return withoutEmpty(valueAt(holder, ["sources"])) ?? withoutEmpty(valueAt(holder, ["source"]));
}

/** The status has passed through Go's types, which drop some empty fields and add others. */
function withoutEmpty(value: unknown): unknown {
  if (Array.isArray(value)) return value.length > 0 ? value.map(withoutEmpty) : undefined;
  if (!isRecord(value)) return value || undefined;
  const kept = pickBy(mapValues(value, withoutEmpty), (field) => field !== undefined);
  return Object.keys(kept).length > 0 ? kept : undefined;
}
