import type { ClusterAccess } from "../../cluster/access";
import { ignore, UserError } from "../../core/errors";
import type { Findings, Refusal } from "../../core/plan";
import { listOfFew } from "../../core/text";
import { digest, indexBy } from "../../core/values";
import { setting, term } from "../../core/wording";
import { isMissing } from "../../kubernetes/errors";
import { type Edit, type GitOpsObject, resumeEdit, suspendEdit } from "./gitops/edits";
import type { GitOps } from "./gitops/read";
import { SUSPENSION_ANNOTATION, suspensionOf } from "./gitops/record";
import { APPLICATION, APPLICATION_SET } from "./kinds";
import { ClusterApi, nameOf, pathOf, readAgain, uidOf } from "./objects";
import { writersOf } from "./recreated";
import { managersAmong, parentsOf } from "./relations";
import type { DrainRun, DrainStep, Finished, GitOpsWrite } from "./state";

const WRITES_AT_ONCE = 10;
const MOST_SUSPENSIONS = 3;
const MOST_NAMED = 5;

export interface GitOpsPlan extends Findings {
  readonly steps: DrainStep[];
}

/** A parent would undo the suspension of its children, so parents come first. */
export function planSuspension({ objects, elsewhere, unresolved }: GitOps, finished: readonly Finished[]): GitOpsPlan {
  const local = objects.filter((object) => !elsewhere.has(uidOf(object)));
  const isSuspendedByDrain = (object: GitOpsObject): boolean =>
    object.type === APPLICATION && Boolean(suspensionOf(object) ?? suspendEdit(object, undefined, []));
  const byOwner = indexBy(local.filter(isSuspendedByDrain), parentsOf);
  const plan = planWrites(levelsOf(local), (object) => {
    const applications = (byOwner.get(uidOf(object)) ?? []).map(({ metadata }) => metadata.name);
    return { kind: "suspend", object, applications };
  });

  const times = Map.groupBy(finished, ({ id }) => id);
  const undone = plan.steps.flatMap(({ id, operation }) => {
    if (operation.kind !== "suspend" || (times.get(id)?.length ?? 0) < MOST_SUSPENSIONS) return [];
    const seen = `was suspended ${MOST_SUSPENSIONS} times and is active again, written by ${writersOf(operation.object)}`;
    return {
      message: `${nameOf(operation.object)} ${seen}. Stop that writer, or ${term("set")} ${setting("gitOps", "ignore")}.`,
    };
  });
  const warning =
    `These are not suspended, because they name their cluster and the caller may not list the Secrets in which Argo CD ` +
    `says which cluster that is: ${listOfFew(unresolved.map(nameOf), MOST_NAMED)}.`;
  return {
    // A parent's sync that was under way may still undo a suspension, so the drain looks again before it deletes.
    steps: plan.steps.map((step, at) => (at === plan.steps.length - 1 ? { ...step, afterwards: "replan" } : step)),
    refusals: [...plan.refusals, ...undone],
    warnings: unresolved.length > 0 ? [warning] : [],
  };
}

/** Children come first, since a parent that runs again may overwrite a child's record. */
export function planResumption({ objects }: GitOps): GitOpsPlan {
  return planWrites(levelsOf(objects).reverse(), (object) => ({ kind: "resume", object, applications: [] }));
}

function planWrites(levels: readonly GitOpsObject[][], writeFor: (object: GitOpsObject) => GitOpsWrite): GitOpsPlan {
  const plan = { steps: [] as DrainStep[], refusals: [] as Refusal[], warnings: [] };
  for (const level of levels) {
    const before = plan.steps.length;
    for (const operation of level.map(writeFor)) {
      const { kind, object, applications } = operation;
      const edit = editFor(operation, object);
      if (edit instanceof UserError) plan.refusals.push({ message: edit.message });
      if (!edit || edit instanceof UserError) continue;
      const isPartial = kind === "suspend" && object.type === APPLICATION_SET;
      plan.steps.push({
        id: `${kind} ${uidOf(object)} ${digest(applications.join())}`,
        changes: [
          {
            action: kind,
            subject: nameOf(object),
            reason: isPartial ? "for its Applications in this cluster" : undefined,
          },
        ],
        operation,
        // The first of a level runs alone, which makes it wait for the whole level before.
        concurrency: plan.steps.length > before ? WRITES_AT_ONCE : undefined,
      });
    }
  }
  return plan;
}

function editFor({ kind, applications }: GitOpsWrite, object: GitOpsObject): Edit | UserError | undefined {
  const record = suspensionOf(object);
  if (record instanceof UserError)
    return kind === "resume" || suspendEdit(object, undefined, applications) ? record : undefined;
  return kind === "suspend" ? suspendEdit(object, record, applications) : record && resumeEdit(object, record);
}

/** The roots, then their children, and so on. Objects may manage each other in a circle, which is cut anywhere. */
function levelsOf(objects: readonly GitOpsObject[]): GitOpsObject[][] {
  const managers = managersAmong(objects);
  const depths = new Map<GitOpsObject, number>();
  const depthOf = (object: GitOpsObject): number => {
    if (!depths.has(object)) {
      depths.set(object, -1);
      depths.set(object, 1 + Math.max(-1, ...(managers.get(object) ?? []).map(depthOf)));
    }
    return depths.get(object) ?? 0;
  };
  return [...Map.groupBy(objects, depthOf)].sort(([a], [b]) => a - b).map(([, level]) => level);
}

/** Controllers write these objects all the time, so each attempt reads one again and writes only that version. */
export async function writeGitOps(write: GitOpsWrite, access: ClusterAccess, run: DrainRun): Promise<undefined> {
  const phase = `${write.kind === "suspend" ? "suspending" : "resuming"} ${nameOf(write.object)}`;
  await access.unlessGone(phase, async (client) => {
    const [live] = await readAgain(new ClusterApi(access, phase), [write.object]);
    const edit = live && editFor(write, live);
    if (edit instanceof UserError) throw edit;
    if (!live || !edit) return;
    const annotations = { [SUSPENSION_ANNOTATION]: edit.record ? JSON.stringify(edit.record) : null };
    const body = { ...edit.patch, metadata: { resourceVersion: live.metadata.resourceVersion, annotations } };
    const contentType = "application/merge-patch+json";
    await client.request({ method: "PATCH", path: pathOf(live), body, contentType }, run).catch(ignore(isMissing));
  });
}
