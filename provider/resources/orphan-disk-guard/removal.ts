import { randomUUID } from "node:crypto";
import { formatDuration, parseDuration, SECOND } from "../../core/duration";
import { Obstacle, UserError } from "../../core/errors";
import type { Run } from "../../core/run";
import { type Disk, type DiskCloud, type Pending, REUSE_SNAPSHOT_FOR, type Snapshot } from "./disk";
import type { Args } from "./schema";
import { tooLong } from "./triage";
import { type Facts, judge, type Verdict } from "./verdict";

const SECOND_LOOK = 30 * SECOND;

/** What the disks of one sweep have in common. */
export interface SweepContext {
  readonly run: Run<Args>;
  readonly cloud: DiskCloud;
  /** By this machine's clock. */
  readonly listedAt: number;
  /** When a sweep last ran to its end, by the cloud's clock. */
  readonly sweptAt: number | undefined;
  facts(): Promise<Facts>;
}

/** How long after its first look a disk must be seen unattached again. */
export function secondLookAfter({ run, cloud }: SweepContext): number {
  return cloud.recordsDetach ? 0 : Math.min(parseDuration(run.args.minAge), SECOND_LOOK);
}

/** The disk turned out to be wanted. */
export class Spared extends Error {}

/** Someone else deleted the disk. */
export class Vanished extends Error {}

/** One candidate on its way out. Each step looks at the disk again, and throws `Spared` if it is no longer an orphan. */
export class Removal {
  /** From then on, an error does not mean that the disk is still there. */
  deleteSent = false;
  private readonly run: Run<Args>;
  private readonly cloud: DiskCloud;
  private readonly label: string;
  /** A detach that was seen here, for a cloud that records none. */
  private seenDetach: number | undefined;

  constructor(
    private readonly context: SweepContext,
    private disk: Disk,
  ) {
    this.run = context.run;
    this.cloud = context.cloud;
    this.label = disk.name || disk.id;
  }

  /** Waits until the disk is old enough, and has been seen unattached twice where that is needed. */
  async confirm(): Promise<void> {
    const { args, runtime } = this.run;
    const patience = parseDuration(args.stallTimeout);
    const gap = secondLookAfter(this.context);
    let unattachedSince = this.disk.state === "unattached" ? this.context.listedAt : undefined;
    await this.run.wait.until(`watching ${this.label}`, async () => {
      const lookedAt = runtime.clock.now();
      const verdict = await this.look();
      const now = runtime.clock.now();
      unattachedSince = this.disk.state === "unattached" ? (unattachedSince ?? now) : undefined;
      if (verdict.is === "not yet") {
        const ripeIn = verdict.at === undefined ? 0 : verdict.at - this.cloud.now();
        if (now + ripeIn > this.context.listedAt + patience) throw new Spared(tooLong(verdict.reason, patience));
        return { working: verdict.reason };
      }
      const left = (unattachedSince ?? now) + gap - lookedAt;
      return left > 0 && gap > 0 ? { working: `looking again in ${formatDuration(left)}` } : { done: true };
    });
  }

  /** Returns the id of a complete snapshot. */
  async snapshot(): Promise<string> {
    let attempt = randomUUID();
    let id: string | undefined;
    let started: Pending | undefined;
    return this.run.wait.until<string>(`snapshotting ${this.label}`, async () => {
      await this.stillOrphan();
      try {
        if (started && !(await started.check())) return { working: `snapshot ${id} is being made` };
      } catch (error) {
        if (error instanceof Obstacle) [id, started, attempt] = [undefined, undefined, randomUUID()];
        throw error;
      }
      started = undefined;
      // Looking first finds the snapshot of a killed run, or of a request whose reply was lost.
      const found = (await this.cloud.snapshotsOf(this.disk)).find((each) => (id ? each.id === id : this.usable(each)));
      if (!found && id) throw new Obstacle(`snapshot ${id} is not listed`);
      if (!found) {
        const begun = await this.cloud.startSnapshot(this.disk, attempt);
        [id, started] = [begun.id, begun];
        return { working: `snapshot ${id} has begun` };
      }
      id = found.id;
      if (found.state === "failed") throw new UserError(`snapshot ${id} failed: ${found.problem ?? "no reason given"}`);
      return found.state === "complete" ? { done: found.id } : { working: `snapshot ${id} is being made` };
    });
  }

  /** Returns when the name is free. */
  async delete(): Promise<void> {
    let started: Pending | undefined;
    const lastLook = async (): Promise<void> => {
      await this.stillOrphan();
      this.deleteSent = true;
    };
    await this.run.wait.until(`deleting ${this.label}`, async () => {
      try {
        started ??= await this.cloud.startDelete(this.disk, lastLook);
        return (await started.check()) ? { done: true } : { working: "the cloud is deleting it" };
      } catch (error) {
        started = undefined;
        // An earlier attempt took effect, although its reply was lost.
        if (error instanceof Vanished && this.deleteSent) return { done: true };
        throw error;
      }
    });
    await this.gone();
  }

  gone(): Promise<unknown> {
    return this.run.wait.until(`deleting ${this.label}`, async () => {
      const disk = await this.cloud.read(this.disk);
      if (disk && disk.state !== "deleting") throw new Obstacle(`it is still there, ${disk.state}`);
      return disk ? { working: "the cloud is deleting it" } : { done: true };
    });
  }

  private usable({ state, startedAt }: Snapshot): boolean {
    // A disk that outlived a whole sweep was wanted then, and may have been written to since an earlier snapshot.
    const wantedAt = this.cloud.recordsDetach ? undefined : this.context.sweptAt;
    const lastUse = this.disk.detachedAt ?? this.seenDetach ?? wantedAt ?? -Infinity;
    return state !== "failed" && startedAt > lastUse && this.cloud.now() - startedAt <= REUSE_SNAPSHOT_FOR;
  }

  private async stillOrphan(): Promise<void> {
    const { detachedAt } = this.disk;
    const verdict = await this.look();
    if (verdict.is === "not yet") throw new Spared(verdict.reason);
    if (this.disk.detachedAt !== detachedAt) throw new Spared("it was used after it was found");
  }

  private async look(): Promise<Exclude<Verdict, { is: "kept" | "being deleted" }>> {
    // The disk is read last, so that nothing comes between reading it and acting on it.
    const { cluster } = await this.context.facts();
    const disk = await this.cloud.read(this.disk);
    if (!disk) throw new Vanished();
    const now = this.cloud.now();
    if (this.disk.state === "detaching" && disk.state === "unattached") this.seenDetach = now;
    this.disk = disk;
    const verdict = judge({ ...disk, detachedAt: disk.detachedAt ?? this.seenDetach }, this.run.args, { now, cluster });
    if (verdict.is === "kept") throw new Spared(verdict.reason);
    if (verdict.is === "being deleted") throw new Vanished();
    return verdict;
  }
}
