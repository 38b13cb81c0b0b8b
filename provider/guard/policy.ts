import { SECOND } from "../core/duration";
import { isExcluded, isNearMiss, KEEP_TAG } from "../core/keep";
import type { Change, Findings, Goal, Refusal, Step } from "../core/plan";
import type { Intent } from "../core/run";
import { firstFew } from "../core/text";
import { argument, setting, term } from "../core/wording";
import type { GuardArgs } from "./schema";

/** Deletes that run side by side share one DescribeCluster reply. No cluster is created and used this quickly. */
export const CLUSTER_MAX_AGE = 2 * SECOND;
const MOST_LISTED = 50;

/** It changes nothing in the cloud. The run ends with it, and stores what the guard found. */
export interface Report {
  readonly kind: "report";
  /** Unlike a plan's warning, a preview does not show it. */
  readonly warning: string | undefined;
}

export function reportStep(changes: readonly Change[], warning: string | undefined): Step<Report> {
  return { id: "report", changes, operation: { kind: "report", warning }, afterwards: "finish" };
}

/** What each `action` does about the orphans that a guard has found, and how it says so. It is pure. */
export class GuardPolicy<Summary extends { readonly id: string; readonly reason?: string | undefined }> {
  constructor(
    private readonly noun: "orphan" | "leftover",
    private readonly describe: (item: Summary) => string,
  ) {}

  /** The heading, and a line for each item. */
  list(heading: string, items: readonly Summary[], limit: number = MOST_LISTED): string {
    const lines = firstFew(items, limit).map((item) =>
      typeof item === "string" ? item : `${this.describe(item)}${item.reason ? `: ${item.reason}` : ""}`,
    );
    return [heading, ...lines].join("\n  ");
  }

  /** The list, unless it is empty. */
  section(heading: string, items: readonly Summary[], limit?: number): string[] {
    return items.length > 0 ? [this.list(heading, items, limit)] : [];
  }

  change(action: GuardArgs["action"], item: Summary, reason?: string): Change {
    if (action === "delete") return { action, subject: this.describe(item), before: item, reason };
    // A report may have 50,000 of these. A template's result keeps all its pieces in memory, and a joined string does not.
    return { action, subject: [this.noun, this.describe(item)].join(" "), reason };
  }

  /** Under unchanged inputs only what has changed is reported, so that a known orphan is no diff. */
  reportChanges(
    orphans: readonly Summary[],
    goal: Goal,
    { args, prior, edited }: Intent<GuardArgs, { readonly orphans: readonly Summary[] }>,
  ): Change[] {
    if (args.action !== "report") return [];
    const known = goal === "present" && !edited ? (prior?.outputs.orphans ?? []) : [];
    const without = (some: readonly Summary[], others: readonly Summary[]): Summary[] => {
      const ids = new Set(others.map(({ id }) => id));
      return some.filter(({ id }) => !ids.has(id));
    };
    const cleared = (item: Summary): Change => ({
      action: "report",
      subject: `that ${this.describe(item)} is no longer ${this.noun === "orphan" ? "an" : "a"} ${this.noun}`,
    });
    return [
      ...without(orphans, known).map((item) => this.change("report", item)),
      ...without(known, orphans).map(cleared),
    ];
  }

  /** `unless` says what may still clear the orphans. An apply then leaves the decision to its next plan. */
  failRefusals(
    orphans: readonly Summary[],
    { action }: GuardArgs,
    { unless, remedy }: { readonly unless?: string | undefined; readonly remedy?: string | undefined },
  ): Refusal[] {
    if (action !== "fail" || orphans.length === 0) return [];
    const problem = `there are ${this.noun}s${unless ? `, unless ${unless}` : ""}.`;
    const usual = `Delete them, exclude them, or ${term("set")} ${setting("action", "delete")}:`;
    const message = this.list(`${problem} ${remedy ?? usual}`, orphans);
    return [{ message, tripped: true, unconfirmed: unless !== undefined }];
  }

  /**
   * Warns of each exclusion that matches nothing in `existing`. One that resembles an orphan which is to be deleted is
   * probably a mistake, and is refused.
   */
  checkExclusions<Item extends Summary>(
    { action, exclude }: GuardArgs,
    goal: Goal,
    namesOf: (item: Item) => readonly string[],
    existing: readonly Item[],
    orphans: readonly Item[],
  ): Findings {
    // Changing the arguments of a destroy takes an apply, which would create the cluster again.
    const onDestroy = `Tag that ${KEEP_TAG} to keep it, or delete it yourself, and destroy again.`;
    const remedy = goal === "absent" ? onDestroy : "Correct the entry, or remove it.";
    const found = { refusals: [] as Refusal[], warnings: [] as string[] };
    const names = existing.flatMap(namesOf);
    for (const entry of exclude) {
      const matched = names.filter((name) => isExcluded([entry], [name]));
      // "production/shop" keeps whatever is named just "shop", but may still be a slip for "prod/shop".
      const hasNamespace = /^[^/:]+\/[^/]+$/.test(entry);
      if (matched.some((name) => !hasNamespace || name.includes("/"))) continue;
      const problem = `exclusion "${entry}" matches nothing`;
      const meant =
        action === "delete" && orphans.find((item) => namesOf(item).some((name) => isNearMiss(entry, name)));
      const nearMiss = meant && `the ${problem} but resembles ${this.describe(meant)}, so none is deleted. ${remedy}`;
      if (nearMiss) found.refusals.push({ message: nearMiss });
      else if (matched.length === 0) found.warnings.push(`The ${problem}.`);
    }
    return found;
  }

  /** The limit is for the whole run, so what it has deleted `earlier` counts too. */
  limitRefusals(orphans: readonly Summary[], args: GuardArgs, remedy: string, earlier: number = 0): Refusal[] {
    const count = orphans.length + earlier;
    if (args.action !== "delete" || count <= args.maxDeletes) return [];
    const problem = `${count} ${this.noun}s are more than ${argument("maxDeletes")} (${args.maxDeletes})`;
    return [
      { message: this.list(`${problem}, so ${earlier ? "no more are" : "none is"} deleted. ${remedy}`, orphans) },
    ];
  }
}
