/** What a destroy says of the objects that it has deleted, and of those that stay. */
import { sweepCommand } from "../../aws/commands";
import { type Change, changesOf } from "../../core/plan";
import { inWords } from "../../core/render";
import { counted, listOfFew, shellWord } from "../../core/text";
import { byHost, flag, kind, setting, term } from "../../core/wording";
import { suspensionOf } from "./gitops/record";
import { type Drainable, distinct, isTerminating, nameOf, uidOf } from "./objects";
import { identityOf, namespaceKey, parentsOf } from "./relations";
import { DRAIN_VARIABLE, nameToConfirm } from "./schema";
import { isAutoMode } from "./signatures";
import type { Basis, ClusterContents, ClusterFacts, DrainIntent, Finished } from "./state";
import type { Verdicts } from "./verdict";

const MOST_NAMED = 5;

function list(title: string, lines: readonly string[]): string[] {
  return lines.length > 0 ? [[title, ...lines].join("\n  ")] : [];
}

/** The kept objects whose deletion, or whose parent's or namespace's, has begun. That cannot be cancelled. */
export function doomedAmong({ kept }: Verdicts, { objects }: Basis): Set<Drainable> {
  const terminating = new Set(objects.filter(isTerminating).flatMap(identityOf));
  const keysOf = (object: Drainable): string[] => [
    uidOf(object),
    ...parentsOf(object),
    namespaceKey(object.metadata.namespace),
  ];
  return new Set([...kept.keys()].filter((object) => keysOf(object).some((key) => terminating.has(key))));
}

export function keptWarnings({ kept }: Verdicts, doomed: ReadonlySet<Drainable>): string[] {
  const saved = [...kept].flatMap(([object, { reason }]) => (doomed.has(object) ? [] : `${nameOf(object)}: ${reason}`));
  return list("The drain keeps:", saved);
}

export function doomedWarnings(doomed: ReadonlySet<Drainable>): string[] {
  return list(
    "It is too late to keep these, which are being deleted. The drain does not wait for them:",
    [...doomed].map(nameOf),
  );
}

/** Every Auto Mode cluster has built-in pools, so leaving those is no cause for a warning. */
function isRoutine(object: Drainable): boolean {
  return isAutoMode(object) && !object.type.namespaced;
}

export function leftWarnings({ left }: Verdicts): string[] {
  const lines = [...left].flatMap(([object, reason]) => (isRoutine(object) ? [] : `${nameOf(object)}: ${reason}`));
  return list("The drain leaves these until the cluster is deleted:", lines);
}

/** The end of a confirmed drain. Its plan has named each object already, so this only counts. */
export function closingNotes({ left }: Verdicts, finished: readonly Finished[]): string[] {
  const count = (action: Change["action"]): number =>
    new Set(changesOf(finished).flatMap((change) => (change.action === action ? change.subject : []))).size;
  const [deleted, suspended] = [count("delete"), count("suspend")];
  const done = [
    ...(deleted > 0 ? [`deleted ${counted(deleted, "object")}`] : []),
    ...(suspended > 0 ? [`suspended ${counted(suspended, "GitOps object")}`] : []),
  ];
  const sentences = [
    done.length > 0 ? `Drained: ${done.join(", and ")}.` : "Nothing to drain.",
    ...([...left.keys()].some(isRoutine) ? ["Auto Mode's own nodes are deleted with the cluster."] : []),
  ];
  // The command prints its own result, and Terraform could show this only as a warning.
  return byHost({ flags: [], terraform: [], other: [sentences.join(" ")] });
}

/** By the time that this is read, the same destroy may have deleted the cluster, so it also says what helps then. */
export function unconfirmedWarnings(
  changes: readonly Change[],
  { network }: ClusterFacts,
  intent: DrainIntent,
): string[] {
  const sweep = network && sweepCommand(network, intent.args, flag("action", "delete"));
  const afterwards =
    `If this ${term("destroy")} deletes the cluster, what its controllers made in AWS stays until an ${kind("OrphanNetworkGuard")} ` +
    `removes it${sweep ? `, or this command: ${sweep}` : "."}`;
  const title = `Nothing is drained, because this ${term("destroy")} was started without ${confirmation(intent)}. That would:`;
  return list(title, changes.map(inWords)).map((text) => `${text}\n${afterwards}`);
}

export function unconfirmedRefusal(changes: readonly Change[], intent: DrainIntent): string {
  const title =
    `${DRAIN_VARIABLE} does not list this cluster, and the resource has ${setting("onUnconfirmed", "fail")}. To remove only the ` +
    `resource, first run ${term("anApply")} with ${setting("onUnconfirmed", "skip")}. To drain the cluster, destroy with ${confirmation(intent)}.`;
  return list(`${title} That would:`, changes.map(inWords))[0] ?? title;
}

/** For a destroy that ends while the cluster may live on: what this drain or an earlier one has suspended. */
export function stillSuspended(contents: ClusterContents | undefined, { finished }: DrainIntent): string | undefined {
  const recorded = (contents?.gitOps.objects ?? []).filter((object) => suspensionOf(object) !== undefined);
  const written = finished.flatMap(({ operation }) => (operation.kind === "suspend" ? operation.object : []));
  const deleted = new Set(
    finished.flatMap(({ operation }) => (operation.kind === "delete" ? operation.objects.map(uidOf) : [])),
  );
  const names = distinct([...written, ...recorded]).flatMap((object) =>
    deleted.has(uidOf(object)) ? [] : nameOf(object),
  );
  if (names.length === 0) return undefined;
  const resume = byHost({
    flags: "the command with --resume in place of --yes",
    other: `${term("anApply")} with this resource in the ${term("program")}`,
  });
  return `These stay suspended, and deploy nothing: ${listOfFew(names, MOST_NAMED)}. If the cluster is to stay, resume them by running ${resume}.`;
}

function confirmation({ args }: DrainIntent): string {
  return `${DRAIN_VARIABLE}=${shellWord(nameToConfirm(args))}`;
}
