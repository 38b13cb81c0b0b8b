import { isDeepStrictEqual } from "node:util";
import { UserError } from "../../core/errors";
import { digest, isRecord, type Values } from "../../core/values";
import type { KubeClient } from "../client";
import type { Location } from "../discovery";
import { AccessObstacle, KubeError } from "../errors";
import type { KubeObject } from "../objects";
import { canonicalJson, type PatchedField, type PatchType, patchedFields, resembles } from "./fields";
import { type FieldPath, fieldAt, pathInWords } from "./path";
import { schemaOf } from "./schema";

const CONTENT_TYPES = { strategic: "application/strategic-merge-patch+json", merge: "application/merge-patch+json" };

/** A server that cannot decode a patched object quotes all of it, a Secret's data included. */
const QUOTED_OBJECT = /(?: ?"" is invalid: )?patch: Invalid value: "(?:[^"\\]|\\.)*": /s;

export interface Patch {
  readonly body: Values;
  readonly type: PatchType;
}

/** What a patch would do to an object. */
export interface Effect {
  readonly fields: readonly PatchedField[];
  readonly before: KubeObject;
  /** What the server would store. `undefined` if it could not be asked, and the patch was compared here. */
  readonly after: KubeObject | undefined;
  readonly differing: readonly PatchedField[];
}

export interface Looking {
  /** A preview may lack the right to a dry run. */
  readonly readOnly: boolean;
  /** `fingerprintOf` at the last apply. While it holds, whatever a webhook made of the patch is not drift. */
  readonly settled?: string | undefined;
}

export async function sendPatch(
  client: KubeClient,
  { path }: Location,
  { body, type }: Patch,
  dryRun = false,
): Promise<KubeObject> {
  // Strict, because the server would otherwise drop a misspelt field and report success.
  const query = `fieldManager=eks-converge&fieldValidation=Strict${dryRun ? "&dryRun=All" : ""}`;
  try {
    return await client.request({ method: "PATCH", path: `${path}?${query}`, body, contentType: CONTENT_TYPES[type] });
  } catch (error) {
    throw error instanceof KubeError ? new KubeError(error.status, error.message.replace(QUOTED_OBJECT, "")) : error;
  }
}

export async function effectOf(
  client: KubeClient,
  location: Location,
  before: KubeObject,
  patch: Patch,
  { readOnly, settled }: Looking,
): Promise<Effect> {
  const fields = patchedFields(patch.body, patch.type, await schemaOf(client, location.target)).map((field) =>
    asStored(before, field),
  );
  await refuseAutoscaled(client, location, fields);
  const unchanged = { fields, before, after: before, differing: [] };
  if (fields.every(({ path, wanted }) => isDeepStrictEqual(fieldAt(before, path), wanted))) return unchanged;
  if (readOnly && settled === fingerprintOf(before, fields)) return unchanged;
  try {
    const after = await sendPatch(client, location, patch, true);
    return { fields, before, after, differing: changedBetween(before, after, fields) };
  } catch (error) {
    if (!(readOnly && error instanceof AccessObstacle && error.status === 403)) throw error;
    const differing = fields.filter(({ path, wanted, schema }) => !resembles(fieldAt(before, path), wanted, schema));
    return { fields, before, after: undefined, differing };
  }
}

export function changedBetween(a: KubeObject, b: KubeObject, fields: readonly PatchedField[]): PatchedField[] {
  return fields.filter(({ path }) => !isDeepStrictEqual(fieldAt(a, path), fieldAt(b, path)));
}

/** Stands for the patch together with what the object holds in its fields. */
export function fingerprintOf(object: KubeObject, fields: readonly PatchedField[]): string {
  return digest(
    fields
      .map(({ path, wanted }) => canonicalJson([path, wanted, fieldAt(object, path)]))
      .sort()
      .join(),
  );
}

/** One line for each field that would change. With `hideValues`, neither the old value nor the new is shown. */
export function effectInWords({ before, after, differing }: Effect, hideValues: boolean): string[] {
  const shown = (value: unknown): string => JSON.stringify(value).replace(/^(.{200}).+$/s, "(a long value)");
  return differing.map(({ path, wanted }) => {
    const [from, to] = [fieldAt(before, path), after ? fieldAt(after, path) : wanted];
    const sign = to === undefined ? "-" : from === undefined ? "+" : "~";
    const values = [from, to].filter((value) => value !== undefined).map(shown);
    return `${sign} ${pathInWords(path)}${hideValues ? "" : `: ${values.join(" becomes ")}`}`;
  });
}

/** Names a field that was put back, and who holds it now. A removed field has no holder, so the latest writer stands. */
export function undoneBy({ metadata }: KubeObject, path: FieldPath): string {
  const others = (metadata.managedFields ?? [])
    .filter(({ manager, subresource }) => manager !== "eks-converge" && subresource !== "status")
    .toSorted((a, b) => (b.time ?? "").localeCompare(a.time ?? ""));
  const holder = others.find(({ fieldsV1 }) => holds(fieldsV1, path));
  const manager = JSON.stringify((holder ?? others[0])?.manager ?? "unknown");
  return `${pathInWords(path)} was changed back by ${holder ? "" : "another writer, probably "}the manager ${manager}`;
}

function holds(set: unknown, [step, ...rest]: FieldPath): boolean {
  if (step === undefined || !isRecord(set)) return set !== undefined;
  if (typeof step === "string") return holds(set[`f:${step}`], rest);
  return Object.entries(set).some(
    ([name, child]) =>
      name.startsWith("k:") && JSON.parse(name.slice(2))[step.key] === step.value && holds(child, rest),
  );
}

/** A Secret takes `stringData`, and stores it in `data`. */
function asStored({ apiVersion, kind }: KubeObject, field: PatchedField): PatchedField {
  const [first, ...rest] = field.path;
  if (apiVersion !== "v1" || kind !== "Secret" || first !== "stringData") return field;
  const wanted = typeof field.wanted === "string" ? Buffer.from(field.wanted).toString("base64") : field.wanted;
  return { ...field, path: ["data", ...rest], wanted };
}

async function refuseAutoscaled(
  client: KubeClient,
  { target, namespace }: Location,
  fields: readonly PatchedField[],
): Promise<void> {
  if (!namespace || !fields.some(({ path }) => pathInWords(path) === "spec.replicas")) return;
  type Autoscaler = KubeObject & {
    readonly spec: { readonly scaleTargetRef: { readonly kind: string; readonly name: string } };
  };
  const autoscalers = await client.list<Autoscaler>(
    `/apis/autoscaling/v2/namespaces/${namespace}/horizontalpodautoscalers`,
  );
  const found = autoscalers.find(
    ({ spec: { scaleTargetRef: ref } }) => ref.kind === target.kind && ref.name === target.name,
  );
  if (!found) return;
  throw new UserError(
    `the HorizontalPodAutoscaler "${found.metadata.name}" sets spec.replicas, and would undo the patch. ` +
      "Leave replicas out, and patch the autoscaler's minReplicas instead.",
  );
}
