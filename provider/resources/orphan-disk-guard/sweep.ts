import { formatDuration } from "../../core/duration";
import { UserError } from "../../core/errors";
import { type Disk, DiskInUse, inWords, summaryOf } from "./disk";
import { checkOutcome, listed, type Sweep } from "./plan";
import { Removal, type Scene, Spared, secondLookAfter, Vanished } from "./removal";
import type { DiskSummary, Outputs } from "./schema";
import { matches } from "./selector";
import { judge } from "./verdict";

/** Carries out the plan on all its disks at once. One disk's failure neither stops nor hides the others. */
export async function sweep(scene: Scene, { candidates, going, kept }: Sweep): Promise<Outputs> {
  const { run } = scene;
  const { action, requireFree } = run.args;
  const outputs: Outputs = { orphans: [], deleted: [], kept: [...kept] };
  if (action !== "delete") await confirmAll(scene, candidates, outputs);

  const work = [
    ...(action === "delete" ? candidates.map((disk) => ({ disk, done: remove(scene, disk, outputs) })) : []),
    ...(action === "delete" || requireFree
      ? going.map((disk) => ({ disk, done: new Removal(scene, disk).gone() }))
      : []),
  ];
  const results = await Promise.allSettled(work.map(({ done }) => done));
  for (const list of Object.values(outputs)) list.sort(byName);
  // A destroy has no outputs, so this may be the only place that names the snapshots.
  if (outputs.deleted.length > 0) run.note(`Deleted:\n${listed(outputs.deleted, Infinity)}`);
  if (outputs.kept.length > 0) run.note(`Kept:\n${listed(outputs.kept)}`);
  if (action === "report" && outputs.orphans.length > 0) run.warn(`Orphans:\n${listed(outputs.orphans)}`);

  const failures = work.flatMap(({ disk }, index) => {
    const result = results[index];
    if (result?.status !== "rejected") return [];
    if (!(result.reason instanceof UserError)) throw result.reason;
    return [`  ${inWords(disk)}: ${result.reason.message}`];
  });
  if (failures.length > 0) {
    throw new UserError(`${failures.length} of ${work.length} disks failed.\n${failures.join("\n")}`);
  }
  const waited = requireFree && work.length > 0;
  checkOutcome(waited ? { ...outputs, kept: await stillThere(scene, outputs) } : outputs, run.args);
  return outputs;
}

const byName = (a: DiskSummary, b: DiskSummary): number => a.name.localeCompare(b.name) || a.id.localeCompare(b.id);

async function remove(scene: Scene, disk: Disk, outputs: Outputs): Promise<void> {
  const removal = new Removal(scene, disk);
  const summary = summaryOf(disk);
  let snapshotId: string | undefined;
  try {
    await removal.confirm();
    if (scene.run.args.snapshot) snapshotId = await removal.snapshot();
    await removal.delete();
    outputs.orphans.push(summary);
    outputs.deleted.push({ ...summary, ...(snapshotId && { snapshotId }) });
  } catch (error) {
    if (error instanceof Spared) outputs.kept.push({ ...summary, reason: error.message });
    else if (error instanceof DiskInUse) outputs.kept.push({ ...summary, reason: "the cloud says that it is in use" });
    else if (error instanceof Vanished) await removal.gone();
    else if (error instanceof UserError && removal.deleteSent) {
      const snapshot = snapshotId ? `; its snapshot is ${snapshotId}` : "";
      throw new UserError(`${error.message} (A delete was sent, and may have taken effect${snapshot}.)`);
    } else throw error;
  }
}

/** A guard that deletes nothing has no cap on its orphans, so its second look is one listing, not a read of each. */
async function confirmAll(scene: Scene, candidates: readonly Disk[], outputs: Outputs): Promise<void> {
  const { run, cloud, listedAt } = scene;
  const gap = secondLookAfter(scene);
  if (gap === 0 || candidates.length === 0) {
    outputs.orphans = candidates.map(summaryOf);
    return;
  }
  await run.wait.until("watching the orphans", async () => {
    const left = listedAt + gap - run.runtime.clock.now();
    return left > 0 ? { working: `looking again in ${formatDuration(left)}` } : { done: true };
  });
  const ids = new Set(candidates.map(({ id }) => id));
  const again = (await cloud.list(run.args)).filter(({ id }) => ids.has(id));
  const facts = await scene.facts();
  for (const disk of again) {
    const verdict = judge(disk, run.args, facts);
    if (verdict.is === "orphan") outputs.orphans.push(summaryOf(disk));
    else
      outputs.kept.push({ ...summaryOf(disk), reason: "reason" in verdict ? verdict.reason : "it is being deleted" });
  }
}

/** A name can be taken again, or let go, while a sweep waits. */
async function stillThere({ run, cloud, facts }: Scene, { orphans, kept }: Outputs): Promise<DiskSummary[]> {
  // These are accounted for, and a listing may lag behind a delete.
  const settled = new Set(orphans.map(({ id }) => id));
  const reasons = new Map(kept.map(({ id, reason }) => [id, reason]));
  const left = (await cloud.list(run.args)).filter((disk) => matches(disk, run.args) && !settled.has(disk.id));
  const known = await facts();
  return left.map((disk) => {
    const verdict = judge(disk, run.args, known);
    const reason = verdict.is === "kept" ? verdict.reason : reasons.get(disk.id);
    return { ...summaryOf(disk), reason: reason ?? "it appeared during the sweep" };
  });
}
