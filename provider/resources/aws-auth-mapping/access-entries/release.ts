import { type Access, nameOf } from "./access";
import { type Action, claimsOn, type Decision, type Entry, type EntryRequest, edits, restored } from "./decision";
import { type Origin, originIn, originKeys } from "./tags";

export interface Circumstances {
  /** A reason to leave the entry as it is. */
  readonly keptBecause?: string | undefined;
  /** This resource has just taken its tag off. If the other owners did so at the same moment, it finishes the job. */
  readonly justLeft?: boolean;
}

/** What to do about a principal that the resource does not want. */
export function decideRelease(entry: Entry | undefined, request: EntryRequest, how: Circumstances): Decision {
  const nothing = { actions: [], after: entry };
  if (!entry) return nothing;
  const { mine, others } = claimsOn(entry, request);
  const abandoned = how.justLeft && others.length === 0 && originKeys(entry.tags).length > 0;
  if (mine.length === 0 && !abandoned) return nothing;

  const name = nameOf(entry.principalArn);
  const keys = mine.map(({ key }) => key);
  if (others.length > 0) {
    return { actions: [{ to: "untag", keys }], after: entry, change: `= leave ${name} to its other owners` };
  }
  const untag: Action = { to: "untag", keys: [...keys, ...originKeys(entry.tags)] };
  const stays = (reason: string): string => `${name} keeps its access entry, because ${reason}.`;
  const origin = originIn(entry.tags);
  if (how.keptBecause || !origin) {
    const warning = stays(how.keptBecause ?? "its origin is not recorded");
    return { actions: [untag], after: entry, change: `= leave ${name}`, warning };
  }

  const after = undone(entry, origin);
  const theirs = Object.keys(after.policies).filter((arn) => !origin.adopted?.includes(arn));
  const made = origin.entry === "made";
  if (made && theirs.length === 0) return { actions: [{ to: "delete" }], after: undefined, change: `- ${name}` };
  const changes = edits(entry, after);
  return {
    actions: [...changes, untag],
    after,
    change: changes.length > 0 ? `~ ${name}: undo this resource's part` : `= leave ${name}`,
    warning: stays(made ? `someone else has associated ${theirs.join(", ")}` : "this resource did not make it"),
  };
}

function undone(entry: Entry, origin: Origin): Access {
  const rest = { ...entry, policies: restored(entry.policies, origin.policies) };
  if (origin.entry === "found") return rest;
  if (origin.entry === "made") return { ...rest, groups: [] };
  return { ...rest, username: origin.entry.username, groups: origin.entry.groups };
}
