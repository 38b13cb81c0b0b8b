import { UserError } from "../../core/errors";
import type { Run } from "../../core/resource";
import { type Disk, type DiskCloud, inWords, summaryOf } from "./disk";
import { checkOutcome, type Live, listed, type Sweep } from "./plan";
import { Removal, Spared, Vanished } from "./removal";
import type { Args, Outputs } from "./schema";
import type { Facts } from "./verdict";

/** Carries out the plan on all its disks at once. One disk's failure neither stops nor hides the others. */
export async function sweep(
  run: Run<Args>,
  cloud: DiskCloud,
  { candidates, going, kept }: Sweep,
  live: Live,
  facts: () => Promise<Facts>,
): Promise<Outputs> {
  const { action, snapshot, requireFree } = run.args;
  const outputs: Outputs = { orphans: [], deleted: [], kept: [...kept] };
  const failures: string[] = [];
  const removalOf = (disk: Disk): Removal => new Removal(run, cloud, disk, live.now, facts);

  const settle = async (disk: Disk): Promise<void> => {
    const removal = removalOf(disk);
    const summary = summaryOf(disk);
    try {
      if (action === "delete" || !cloud.recordsDetach) await removal.confirm();
      if (action === "delete") {
        const snapshotId = snapshot ? await removal.snapshot() : undefined;
        await removal.delete();
        outputs.deleted.push({ ...summary, snapshotId });
      }
      outputs.orphans.push(summary);
    } catch (error) {
      if (error instanceof Spared) outputs.kept.push({ ...summary, reason: error.message });
      else if (error instanceof Vanished) await removal.gone();
      else throw error;
    }
  };

  const work = [
    ...candidates.map((disk) => ({ disk, done: settle(disk) })),
    ...(action === "delete" || requireFree ? going.map((disk) => ({ disk, done: removalOf(disk).gone() })) : []),
  ];
  const results = await Promise.allSettled(work.map(({ done }) => done));
  for (const list of Object.values(outputs))
    list.sort((a, b) => a.name.localeCompare(b.name) || a.id.localeCompare(b.id));
  if (outputs.deleted.length > 0) run.note(`Deleted:\n${listed(outputs.deleted)}`);
  if (outputs.kept.length > 0) run.note(`Kept:\n${listed(outputs.kept)}`);
  if (action === "report" && outputs.orphans.length > 0) run.warn(`Orphans:\n${listed(outputs.orphans)}`);

  for (const [index, { disk }] of work.entries()) {
    const result = results[index];
    if (result?.status !== "rejected") continue;
    if (!(result.reason instanceof UserError)) throw result.reason;
    failures.push(`  ${inWords(disk)}: ${result.reason.message}`);
  }
  if (failures.length > 0)
    throw new UserError(`${failures.length} of ${work.length} disks failed.\n${failures.join("\n")}`);
  checkOutcome(outputs, run.args);
  return outputs;
}
