import { isDeepStrictEqual } from "node:util";
import type { Writer } from "../../core/run";
import { isRecord, mapValues, pickBy, type Values } from "../../core/values";
import type { KubeClient } from "../client";
import type { Location } from "../discovery";
import { KubeError } from "../errors";
import type { KubeObject } from "../objects";
import type { PatchType } from "./fields";
import { LEDGER_ANNOTATION, type Ledger, writeLedger } from "./ledger";
import { type FieldPath, fieldAt, itemNames, itemsOn, withField } from "./path";

const CONTENT_TYPES = { strategic: "application/strategic-merge-patch+json", merge: "application/merge-patch+json" };

/**
 * A server that cannot decode a patched object quotes all of it, a Secret's data included, so that is cut from the
 * error.
 */
const QUOTED_OBJECT = /(?: ?"" is invalid: )?patch: Invalid value: "(?:[^"\\]|\\.)*": /s;

export interface Patch {
  readonly body: Values;
  readonly type: PatchType;
}

export async function sendPatch(
  client: KubeClient,
  { path }: Location,
  { body, type }: Patch,
  writer: Writer | "dry run",
): Promise<KubeObject> {
  const dryRun = writer === "dry run";
  // Validation is strict, because the server would otherwise drop a misspelt field and report success.
  const query = `fieldManager=eks-converge&fieldValidation=Strict${dryRun ? "&dryRun=All" : ""}`;
  try {
    const request = { method: "PATCH", path: `${path}?${query}`, body, contentType: CONTENT_TYPES[type] } as const;
    return await client.request(request, dryRun ? undefined : writer);
  } catch (error) {
    throw error instanceof KubeError ? new KubeError(error.status, error.message.replace(QUOTED_OBJECT, "")) : error;
  }
}

/** Returns what the server would store, or `undefined` if the caller lacks the permission for a dry run. */
export type DryRun = (patch: Patch) => Promise<KubeObject | undefined>;

/** The patch with the ledger in it, made to fail if the object has changed since it was read. */
export function conditionalPatch({ type, body }: Patch, read: KubeObject, ledger: Ledger): Patch {
  const conditional = withField(body, ["metadata", "resourceVersion"], read.metadata.resourceVersion);
  const recorded = withField(conditional, ["metadata", "annotations", LEDGER_ANNOTATION], writeLedger(ledger));
  return { type, body: recorded as Values };
}

/** The RFC 7386 patch that turns one object into the other. It spells out each changed list, in order. */
export function patchBetween(from: KubeObject, to: KubeObject): Patch {
  return { type: "merge", body: difference(writable(from), writable(to)) };
}

function writable(object: KubeObject & { readonly status?: unknown }): Values {
  const { status, metadata, ...rest } = object;
  const { managedFields, generation, resourceVersion, ...kept } = metadata;
  // Annotations must be removed one by one, because the ledger is among them, so the map is always present.
  return { ...rest, metadata: { annotations: {}, ...kept } };
}

function difference(from: Values, to: Values): Values {
  const changed = pickBy({ ...from, ...to }, (_, name) => !isDeepStrictEqual(from[name], to[name]));
  return mapValues(changed, (_, name) => {
    const [was, is] = [from[name], to[name]];
    return isRecord(was) && isRecord(is) ? difference(was, is) : (is ?? null);
  });
}

/**
 * A strategic merge puts the items that a patch names in the patch's order. Order matters, as with environment
 * variables that refer to earlier ones, so this puts the existing items back in their earlier order.
 */
export function inEarlierOrder(before: KubeObject, after: KubeObject, patched: readonly FieldPath[]): KubeObject {
  let object = after;
  for (const { list, item } of patched.flatMap(itemsOn)) {
    const items = fieldAt(object, list);
    const [was, is] = [itemNames(fieldAt(before, list), item.key), itemNames(items, item.key)];
    if (!Array.isArray(items) || new Set(was).size < was.length) continue;
    const queue = was.filter((name) => is.includes(name)).map((name) => items[is.indexOf(name)]);
    const sorted = is.map((name, at) => (was.includes(name) ? (queue.shift() ?? items[at]) : items[at]));
    object = withField(object, list, sorted) as KubeObject;
  }
  return object;
}
