import { leftTo, NO_CLAIM, NOT_MADE_HERE } from "../decision";
import type { Access } from "../model/access";
import type { Request } from "../request";
import { type EntryClaims, isAbandoned } from "./claims";
import { callsToChange, type EksCall, type Entry, type EntryDecision, withPoliciesRestored } from "./entry";
import { type EntryOrigin, originIn, originKeys } from "./tags";

/** What to do about an entry that the resource does not want. `keptBecause` is a reason to leave it as it is. */
export function decideRelease(
  entry: Entry,
  claims: EntryClaims,
  request: Request,
  keptBecause: string | undefined,
): EntryDecision {
  const { principalArn } = entry;
  const untouched = { principal: principalArn, source: "accessEntries", calls: [], result: entry } as const;
  const removal = { ...untouched, action: "remove", before: entry, result: undefined, released: true } as const;
  const untagging = (keys: readonly string[]): EntryDecision =>
    keys.length > 0 ? { ...untouched, action: "leave", calls: [{ to: "untag", keys }] } : untouched;

  const abandoned = isAbandoned(entry, request);
  const deletesAnyEntry = !request.backend && request.adopt;
  const formerlyOwn =
    request.formerBackend === "accessEntries" &&
    request.former.includes(principalArn) &&
    !request.written.entries.has(principalArn);
  if (claims.others.length > 0) {
    if (!claims.releasesClaim && !formerlyOwn) return untouched;
    return {
      ...untagging(claims.releasesClaim ? claims.staleKeys : []),
      ...leftTo(claims.others, request.claimant.owner),
    };
  }
  if (!claims.releasesClaim && !abandoned && !deletesAnyEntry) {
    return formerlyOwn ? { ...untouched, released: true, stays: NO_CLAIM } : untouched;
  }

  const keys = [...claims.staleKeys, ...originKeys(entry.tags)];
  if (keptBecause) return { ...untagging(keys), released: true, stays: keptBecause };
  if (deletesAnyEntry) return { ...removal, calls: [{ to: "delete" }] };
  const origin = abandoned ? originIn(entry.tags) : claims.origin;
  if (!origin) return { ...untagging(keys), released: true, stays: NOT_MADE_HERE };

  const after = withChangesUndone(entry, origin);
  const othersPolicies = Object.keys(after.policies).filter((arn) => !origin.adopted?.includes(arn));
  const made = origin.entry === "made";
  if (made && othersPolicies.length === 0) return { ...removal, calls: [{ to: "delete" }] };
  const stays = made ? `someone else has associated ${othersPolicies.join(", ")}` : NOT_MADE_HERE;
  const changes: EksCall[] = callsToChange(entry, after);
  const left = { ...untagging(keys), released: true, stays };
  if (changes.length === 0) return left;
  const action = made ? "update" : "restore";
  return { ...left, action, before: entry, after, result: after, calls: [...changes, ...left.calls] };
}

/** The entry as it would be without the changes that `origin` records. */
function withChangesUndone(entry: Entry, origin: EntryOrigin): Access {
  const rest = { ...entry, policies: withPoliciesRestored(entry.policies, origin.policies) };
  if (origin.entry === "found") return rest;
  if (origin.entry === "made") return { ...rest, groups: [] };
  return { ...rest, username: origin.entry.username, groups: origin.entry.groups };
}
