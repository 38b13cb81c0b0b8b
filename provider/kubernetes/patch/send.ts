import type { Writer } from "../../core/run";
import type { Values } from "../../core/values";
import type { KubeClient } from "../client";
import type { Location } from "../discovery";
import { KubeError } from "../errors";
import type { KubeObject } from "../objects";
import type { PatchType } from "./fields";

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

/** Returns what the server would store, or `undefined` if a preview lacks the permission for a dry run. */
export type DryRun = (patch: Patch) => Promise<KubeObject | undefined>;
