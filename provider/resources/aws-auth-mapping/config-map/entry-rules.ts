import { type Edit, type EntryList, sourceOf } from "../../../aws-auth";
import type { Dispute } from "../../../core/ownership";
import { contentId, type Grant, inWords, loginInWords, nameOf } from "../grants";
import type { Args } from "../schema";
import type { Ledger } from "./ledger";
import type { Match } from "./snapshot";

type Origin = Ledger["origins"][string] | undefined;

/** One principal, as things stand. */
export interface Standing {
  readonly list: EntryList;
  readonly matches: readonly Match[];
  /** The content that its owners last declared, if it has any. */
  readonly claimed: string | undefined;
  readonly origin: Origin;
}

export interface Decision {
  readonly edits?: readonly Edit[];
  readonly origin?: Origin;
  readonly change?: string;
  readonly warning?: string;
  readonly conflict?: string;
  readonly dispute?: Dispute;
}

/** What to do so that the principal logs in as `grant` says. */
export function decideGrant(standing: Standing, grant: Grant, policy: Pick<Args, "adopt" | "onConflict">): Decision {
  const { list, matches, claimed, origin } = standing;
  const { key } = list;
  const effective = matches.at(-1);
  if (!effective) return { edits: [{ kind: "add", mapping: grant }], change: `+ ${inWords(key, grant)}` };

  const equal = contentId(effective.entry) === contentId(grant);
  const rewrite: Edit[] = equal ? [] : [{ kind: "replace", index: effective.index, mapping: grant }];
  const change = `~ ${nameOf(key, grant)}: ${loginInWords(effective.entry)} becomes ${loginInWords(grant)}`;
  if (policy.adopt) {
    // A shadowed duplicate would come back to life on destroy.
    const shadowed = matches.slice(0, -1).map(({ index }): Edit => ({ kind: "remove", index }));
    const settled = claimed !== undefined && origin === undefined && shadowed.length === 0;
    const adoption = settled ? undefined : `= adopt ${nameOf(key, grant)}`;
    return { edits: [...shadowed, ...rewrite], change: equal ? adoption : change };
  }

  const own = ownMatch(standing);
  if (equal) {
    if (origin === "found") return { origin };
    if (!own) return { origin: "found", change: `= share ${nameOf(key, grant)}, which is there` };
    // Someone else's later duplicate already says what is wanted; the shadowed entry must not be left behind.
    const stale = own !== effective && claimed !== contentId(grant);
    if (stale) return { edits: [undo(own, origin)], origin: "found", change: `= share ${nameOf(key, grant)}` };
    return { origin };
  }
  if (own === effective) return { edits: rewrite, origin, change };
  if (policy.onConflict === "overwrite") {
    const edits = own ? [undo(own, origin), ...rewrite] : rewrite;
    const shadows = matches.length - 1 - edits.filter(({ kind }) => kind === "remove").length;
    return { edits, origin: { replaced: sourceOf(list, effective.index), shadows }, change };
  }
  return {
    conflict:
      `${nameOf(key, grant)} has a different entry that no resource owns (${key} line ${effective.entry.line}).\n` +
      `  there:  ${loginInWords(effective.entry)}\n  wanted: ${loginInWords(grant)}\n` +
      '  Make them agree, or set onConflict: "overwrite" (destroy restores it) or adopt: true (destroy removes it).',
  };
}

/** What to do when the last owner lets go. `keptBecause` is a reason to leave the entry where it is. */
export function decideRelease(standing: Standing, keptBecause: string | undefined): Decision {
  const { list, matches, claimed, origin } = standing;
  const effective = matches.at(-1);
  if (!effective) return {};
  const name = nameOf(list.key, effective.entry);
  const own = ownMatch(standing);
  if (!own || keptBecause) {
    const reason = keptBecause ?? "this resource did not make its entry";
    return { change: `= leave ${name}`, warning: `${name} keeps its access, because ${reason}.` };
  }
  const edits = [undo(own, origin)];
  const change = origin ? `~ ${name}: restore the entry that was overwritten` : `- ${name}`;
  if (contentId(own.entry) !== claimed) {
    return { edits, change, warning: `Someone had changed ${name} to ${loginInWords(own.entry)}. That goes too.` };
  }
  if (!origin && matches.length === 1) return { edits, change };
  const through = origin && own === effective ? "the entry that is restored" : `another entry in ${list.key}`;
  return { edits, change, warning: `${name} keeps its access through ${through}.` };
}

/** Which of a principal's entries was written here. Others may have added duplicates, or edited it. */
function ownMatch({ matches, claimed, origin }: Standing): Match | undefined {
  if (claimed === undefined || origin === "found") return undefined;
  const unchanged = matches.filter(({ entry }) => contentId(entry) === claimed);
  // An entry is added only where there is none, and replaces only the last. Others add theirs after it.
  const inPlace = unchanged.find((match) => match === matches[origin?.shadows ?? 0]);
  return inPlace ?? unchanged[0] ?? (matches.length === 1 ? matches[0] : undefined);
}

function undo({ index }: Match, origin: Origin): Edit {
  return typeof origin === "object" ? { kind: "restore", index, source: origin.replaced } : { kind: "remove", index };
}
