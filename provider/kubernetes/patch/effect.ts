import { isDeepStrictEqual } from "node:util";
import type { Refusal } from "../../core/plan";
import { refusalsFrom } from "../../core/refusals";
import type { KubeClient } from "../client";
import type { Location } from "../discovery";
import { isForbidden, KubeError } from "../errors";
import type { KubeObject } from "../objects";
import { withItemsAdded } from "./added-items";
import { autoscalerRefusals } from "./autoscalers";
import { changedBetween, fingerprintOf, type PatchedField, patchedFields, resembles } from "./fields";
import { findIgnored, type Ignored } from "./ignored";
import { fieldAt } from "./path";
import { FieldSchema, schemaOf } from "./schema";
import { type DryRun, type Patch, sendPatch } from "./send";

/** What a patch would do to an object. */
export interface Effect {
  /** The patch as it is to be sent. */
  readonly patch: Patch;
  readonly schema: FieldSchema;
  readonly fields: readonly PatchedField[];
  readonly before: KubeObject;
  /** What the server would store. `undefined` if a dry run was forbidden, so that the patch was compared locally. */
  readonly after: KubeObject | undefined;
  readonly differing: readonly PatchedField[];
  readonly ignored: readonly Ignored[];
  /** Why the patch cannot be applied. If there are any, the other properties are those of an empty patch. */
  readonly refusals: readonly Refusal[];
}

export interface EffectOptions {
  /** A preview may lack the permission for a dry run. */
  readonly readOnly: boolean;
  /** `fingerprintOf` at the last apply. While it is unchanged, whatever a webhook made of the patch is not drift. */
  readonly settled?: string | undefined;
  /** This run has written the patch, so the server has already shown that it accepts it. */
  readonly written?: boolean | undefined;
  /** The items of an atomic list are added to it, and do not replace it. */
  readonly addsItems?: boolean | undefined;
}

/** The effect of an empty patch. Planning with it releases all of an owner's fields. */
export function noEffect(object: KubeObject, refusals: readonly Refusal[] = []): Effect {
  const nothing = { patch: { body: {}, type: "merge" }, fields: [], differing: [], ignored: [] } as const;
  return { ...nothing, schema: FieldSchema.NONE, before: object, after: object, refusals };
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

  const dryRun: DryRun = (tried) =>
    sendPatch(client, location, tried, "dry run").catch((error: unknown) => {
      if (options.readOnly && isForbidden(error)) return undefined;
      throw error;
    });
  try {
    const given = { patch, fields };
    const sent = options.addsItems ? await withItemsAdded(given, before, dryRun, options.settled) : given;
    return await compare({ ...noEffect(before), ...sent, schema }, dryRun, options);
  } catch (error) {
    if (error instanceof KubeError) return noEffect(before, refusalsFrom(error));
    throw error;
  }
}

async function compare(unchanged: Effect, dryRun: DryRun, options: EffectOptions): Promise<Effect> {
  const { patch, fields, before } = unchanged;
  if (fields.every(({ path, wanted }) => isDeepStrictEqual(fieldAt(before, path), wanted))) return unchanged;
  const isSettled = options.settled === fingerprintOf(before, fields);
  if (options.readOnly && isSettled) return unchanged;
  const after = await dryRun(patch);
  if (!after) {
    const differing = fields.filter(({ path, wanted, schema }) => !resembles(fieldAt(before, path), wanted, schema));
    return { ...unchanged, after, differing };
  }
  const ignored = isSettled || options.written ? [] : await findIgnored(fields, patch.type, before, after, dryRun);
  return { ...unchanged, after, differing: changedBetween(before, after, fields), ignored };
}

/** A Secret takes `stringData`, and stores it in `data`. */
function asStored({ apiVersion, kind }: KubeObject, field: PatchedField): PatchedField {
  const [first, ...rest] = field.path;
  if (apiVersion !== "v1" || kind !== "Secret" || first !== "stringData") return field;
  const wanted = typeof field.wanted === "string" ? Buffer.from(field.wanted).toString("base64") : field.wanted;
  return { ...field, path: ["data", ...rest], wanted };
}
