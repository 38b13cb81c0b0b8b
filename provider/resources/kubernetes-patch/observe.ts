import { ClusterAccess, type Seen } from "../../cluster/access";
import { unlessTriggered } from "../../cluster/patching";
import { findTarget } from "../../cluster/target";
import { orUserError } from "../../core/errors";
import { isAsStored } from "../../core/run";
import type { KubeClient } from "../../kubernetes/client";
import { type Location, targetInWords } from "../../kubernetes/discovery";
import { selectContext } from "../../kubernetes/kubeconfig/context";
import { isSecretKind, type KubeObject } from "../../kubernetes/objects";
import { type Effect, effectOf, noEffect } from "../../kubernetes/patch/effect";
import { LEDGER_ANNOTATION } from "../../kubernetes/patch/ledger";
import { FieldSchema, schemaOf } from "../../kubernetes/patch/schema";
import { defaultType } from "./schema";
import { type PatchRun, rememberedOf, writesOf } from "./state";

/** Without an `effect` the object is missing, and without a `location` the server does not serve its kind. */
export type Live = Seen<{ readonly location: Location | undefined; readonly effect?: Effect }>;

export async function observe(run: PatchRun): Promise<Live> {
  const { target, patch } = run.args;
  if (isSecretKind(target)) run.secrets.add([patch.data, patch.stringData]);
  const access = await ClusterAccess.open(run);
  const live = await access
    .observe(`reading ${targetInWords(target)}`, (client) => read(client, run))
    .catch((error: unknown) => {
      // A new address that does not answer counts as another cluster, but the error to report is that it does not.
      orUserError(() => reportMove(run, undefined));
      throw error;
    });
  if (run.finished.length === 0) reportMove(run, live.found?.effect?.before);
  return live;
}

async function read(client: KubeClient, run: PatchRun): Promise<NonNullable<Live["found"]>> {
  const { target, patch, type = defaultType(target), atomicLists } = run.args;
  const { location, object } = await findTarget(client, target);
  if (!location || !object) return { location };
  if (run.goal === "absent") {
    // Without the state's copy of the annotation, the plan needs the schema to tell what the patch's fields were.
    const schema =
      !run.args.restoreOnDelete || rememberedOf(run, object) ? FieldSchema.NONE : await schemaOf(client, target);
    return { location, effect: { ...noEffect(object), schema } };
  }
  const options = {
    settled: unlessTriggered(run.prior?.memory?.settled, run),
    written: writesOf(run).some(({ kind }) => kind === "patch"),
    addsItems: atomicLists === "add",
  };
  return { location, effect: await effectOf(client, location, object, { body: patch, type }, options) };
}

/**
 * A kubeconfig or context that now leads to another cluster needs a replacement, so that the old cluster's values are
 * restored. New credentials need none, and nor does a new address at which the patched object is found again.
 */
function reportMove(run: PatchRun, object: KubeObject | undefined): void {
  const { storedInputs: stored, args } = run;
  if (!stored?.kubeconfig || !args.kubeconfig || (object && wasPatched(object, run))) return;
  const was = selectContext(stored.kubeconfig, stored.context as string | undefined);
  const is = selectContext(args.kubeconfig, args.context);
  if ("message" in was || "message" in is || was.server.href === is.server.href) return;
  const name = isAsStored(run, "context") ? "kubeconfig" : "context";
  run.moved(name, `"${name}" now leads to another cluster than the one that was patched. Replace the resource.`);
}

function wasPatched({ metadata }: KubeObject, { prior, claim: { instance } }: PatchRun): boolean {
  const uid = prior?.memory?.uid;
  if (uid !== undefined) return uid === metadata.uid;
  return instance !== undefined && (metadata.annotations?.[LEDGER_ANNOTATION]?.includes(instance) ?? false);
}
