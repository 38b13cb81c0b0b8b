import { isDeepStrictEqual } from "node:util";
import type { Obstacle } from "../../core/errors";
import type { Refusal } from "../../core/plan";
import { refusalsFrom } from "../../core/plan";
import type { KubeClient } from "../client";
import type { Location } from "../discovery";
import { isForbidden, KubeError } from "../errors";
import { isSecretKind, type KubeObject } from "../objects";
import { withItemsAdded } from "./added-items";
import { changedBetween, fingerprintOf, type PatchedField, patchedFields, resembles } from "./fields";
import { findIgnored, type Ignored } from "./ignored";
import { EMPTY_LEDGER, type Ledger, readLedger } from "./ledger";
import { fieldAt, isSamePath } from "./path";
import { FieldSchema, schemaOf } from "./schema";
import { type DryRun, type Patch, sendPatch } from "./write";

/** What a patch would do to an object. */
export interface Effect {
  /** The patch as it is to be sent. */
  readonly patch: Patch;
  readonly schema: FieldSchema;
  readonly fields: readonly PatchedField[];
  readonly before: KubeObject;
  /** The annotation on `before`. */
  readonly ledger: Ledger;
  /** What the server would store. `undefined` if a dry run was forbidden, so that the patch was compared locally. */
  readonly after: KubeObject | undefined;
  /** The server's answer to a dry run that was forbidden. */
  readonly forbidden?: Obstacle | undefined;
  readonly differing: readonly PatchedField[];
  readonly ignored: readonly Ignored[];
  /** Why the patch cannot be applied. If there are any, nothing may be planned from the other properties. */
  readonly refusals: readonly Refusal[];
}

export interface EffectOptions {
  /** `fingerprintOf` at the last apply. While it is unchanged, whatever a webhook made of the patch is not drift. */
  readonly settled: string | undefined;
  /** This run has written the patch, so the server has already shown that it accepts it. */
  readonly written: boolean;
  /** The items of an atomic list are added to it, and do not replace it. */
  readonly addsItems?: boolean;
}

/** The effect of an empty patch. Planning with it releases all of an owner's fields. */
export function noEffect(object: KubeObject, refusals: readonly Refusal[] = []): Effect {
  const nothing = { patch: { body: {}, type: "merge" }, fields: [], differing: [], ignored: [] } as const;
  const unchanged = { ...nothing, schema: FieldSchema.NONE, before: object, after: object };
  try {
    return { ...unchanged, ledger: readLedger(object), refusals };
  } catch (error) {
    return { ...unchanged, ledger: EMPTY_LEDGER, refusals: [...refusals, ...refusalsFrom(error)] };
  }
}

/** What the patch would do to `before`. It writes nothing, and only reads and makes dry runs. */
export async function effectOf(
  client: KubeClient,
  location: Location,
  before: KubeObject,
  patch: Patch,
  options: EffectOptions,
): Promise<Effect> {
  const schema = await schemaOf(client, location.target);
  let fields: PatchedField[];
  try {
    fields = patchedFields(patch.body, patch.type, schema).map((field) => asStored(before, field));
  } catch (error) {
    return noEffect(before, refusalsFrom(error));
  }
  const refusals = await autoscalerRefusals(client, location, fields);
  if (refusals.length > 0) return noEffect(before, refusals);

  let forbidden: Obstacle | undefined;
  const dryRun: DryRun = (tried) =>
    sendPatch(client, location, tried, "dry run").catch((error: unknown) => {
      if (!isForbidden(error)) throw error;
      forbidden = error;
      return undefined;
    });
  try {
    const given = { patch, fields };
    const sent = options.addsItems ? await withItemsAdded(given, before, dryRun, options.settled) : given;
    return { ...(await compare({ ...noEffect(before), ...sent, schema }, dryRun, options)), forbidden };
  } catch (error) {
    if (error instanceof KubeError) return noEffect(before, refusalsFrom(error));
    throw error;
  }
}

async function compare(unchanged: Effect, dryRun: DryRun, { settled, written }: EffectOptions): Promise<Effect> {
  const { patch, fields, before } = unchanged;
  const isExact = fields.every(({ path, wanted }) => isDeepStrictEqual(fieldAt(before, path), wanted));
  if (isExact || settled === fingerprintOf(before, fields)) return unchanged;
  const after = await dryRun(patch);
  if (!after) {
    const differing = fields.filter(({ path, wanted, schema }) => !resembles(fieldAt(before, path), wanted, schema));
    return { ...unchanged, after, differing };
  }
  const ignored = written ? [] : await findIgnored(fields, patch.type, before, after, dryRun);
  return { ...unchanged, after, differing: changedBetween(before, after, fields), ignored };
}

/** A Secret takes `stringData`, and stores it in `data`. */
function asStored(object: KubeObject, field: PatchedField): PatchedField {
  const [first, ...rest] = field.path;
  if (!isSecretKind(object) || first !== "stringData") return field;
  const wanted = typeof field.wanted === "string" ? Buffer.from(field.wanted).toString("base64") : field.wanted;
  return { ...field, path: ["data", ...rest], wanted };
}

async function autoscalerRefusals(
  client: KubeClient,
  { target, namespace }: Location,
  fields: readonly PatchedField[],
): Promise<Refusal[]> {
  if (!namespace || !fields.some(({ path }) => isSamePath(path, ["spec", "replicas"]))) return [];
  type Autoscaler = KubeObject & { readonly spec: { readonly scaleTargetRef: { kind: string; name: string } } };
  const all = await client.list<Autoscaler>(`/apis/autoscaling/v2/namespaces/${namespace}/horizontalpodautoscalers`);
  return all
    .filter(({ spec: { scaleTargetRef: ref } }) => ref.kind === target.kind && ref.name === target.name)
    .map(({ metadata }) => ({
      message:
        `the HorizontalPodAutoscaler "${metadata.name}" sets spec.replicas, and would undo the patch. ` +
        "Leave replicas out, and patch the autoscaler's minReplicas instead.",
    }));
}
