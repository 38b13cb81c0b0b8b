import { findTarget } from "../../cluster/target";
import { UserError } from "../../core/errors";
import type { Run } from "../../core/legacy";
import type { KubeClient } from "../../kubernetes/client";
import { isBuiltIn, type Location } from "../../kubernetes/discovery";
import { type Effect, effectOf } from "../../kubernetes/patch/effect";
import type { PatchRequest } from "./plan";
import { type Args, isSecretKind, type Memory, type Outputs } from "./schema";

export type PatchRun = Run<Args, Outputs, Memory>;

export interface Live {
  readonly request: PatchRequest;
  /** `undefined` if the server does not serve the kind. */
  readonly location: Location | undefined;
  /** Absent if the object is missing, or the patch is refused. */
  readonly effect?: Effect;
  /** It is for the plan to throw, so that it stops neither a refresh nor a run whose earlier steps would clear it. */
  readonly refusal?: UserError;
}

export function hidesValues({ args, secrets }: PatchRun): boolean {
  return isSecretKind(args.target) || secrets.covers("patch");
}

export function requestOf(run: PatchRun): PatchRequest {
  const { target, patch, type = isBuiltIn(target) ? "strategic" : "merge", takeOverFrom, restoreOnDelete } = run.args;
  return {
    claim: run.claim,
    patch: { body: patch, type },
    takeOverFrom,
    restoreOnDelete,
    hideValues: hidesValues(run),
    secretsUnmarked: run.secrets.unmarked,
    releasing: run.operation === "destroy",
  };
}

export async function read(client: KubeClient, run: PatchRun): Promise<Live> {
  const { location, object } = await findTarget(client, run.args.target);
  const request = requestOf(run);
  if (!location || !object) return { request, location };
  const looking = { readOnly: run.operation !== "apply", settled: run.prior?.memory?.settled };
  try {
    return { request, location, effect: await effectOf(client, location, object, request.patch, looking) };
  } catch (error) {
    if (error instanceof UserError) return { request, location, refusal: error };
    throw error;
  }
}
