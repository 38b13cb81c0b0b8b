import { isDeepStrictEqual } from "node:util";
import { samePrincipal } from "../../../aws/arn";
import { instanceToRecord } from "../../../core/ownership";
import { type Access, accessInWords, contentOf, type EntryGrant, nameOf, usernameOf } from "./access";
import {
  type Action,
  claimsOn,
  type Decision,
  type Entry,
  type EntryRequest,
  edits,
  loginDiffers,
  restored,
} from "./decision";
import { MOST_TAGS, type Origin, originIn, originTags, ownerTag, type Tags, tagName } from "./tags";

const FOUND: Origin = { version: 1, entry: "found", policies: {} };

/** What to do so that the principal has what `grant` says. */
export function decideGrant(entry: Entry | undefined, grant: EntryGrant, request: EntryRequest): Decision {
  const { claim } = request;
  const { mine, others } = entry ? claimsOn(entry, request) : { mine: [], others: [] };
  const content = contentOf(grant);
  const own = ownerTag({ owner: claim.owner, instance: instanceToRecord(claim, mine[0]) }, content);
  if (!entry) return creation(grant, own);

  const name = nameOf(grant.principalArn);
  const yielding = others.filter(({ owner }) => request.takeOverFrom.map(tagName).includes(owner));
  const rivals = others.filter((tag) => !yielding.includes(tag) && tag.content !== content).map(({ owner }) => owner);
  if (rivals.length > 0) return { actions: [], after: entry, dispute: { about: name, rivals } };

  const owned = mine.length + others.length > 0;
  const stored = (owned && originIn(entry.tags)) || FOUND;
  const origin = request.adopt ? adopted(entry, grant, stored) : stored;
  const wanted = wantedOf(entry, grant, origin);
  const advice = objection(entry, wanted, origin, request);
  if (advice) {
    const both = `  there:  ${accessInWords(entry)}\n  wanted: ${accessInWords(wanted)}`;
    return { actions: [], after: entry, conflict: `${name} has a different access entry.\n${both}\n  ${advice}` };
  }
  if (entry.type !== wanted.type) {
    const { actions, after } = creation(grant, own);
    return { actions: [{ to: "delete" }, ...actions], after, change: changeInWords(entry, wanted) };
  }

  const superseded = [...mine, ...yielding].map(({ key }) => key).filter((key) => !(key in own));
  const decision = amendment(entry, wanted, withEarlierValues(entry, wanted, origin), own, superseded);
  const claiming = owned ? `= record who owns ${name}` : `= ${request.adopt ? "adopt" : "share"} ${name}`;
  return decision.actions.length > 0 ? { ...decision, change: decision.change ?? claiming } : decision;
}

function creation(grant: EntryGrant, own: Tags): Decision {
  const access: Access = { ...grant, username: usernameOf(grant) };
  const tags = { ...own, ...originTags({ version: 1, entry: "made", policies: asNew(grant.policies) }) };
  return {
    actions: [{ to: "create", access, tags }, ...edits({ ...access, policies: {} }, access)],
    after: access,
    change: `+ ${nameOf(grant.principalArn)} (${accessInWords(access)})`,
  };
}

/** What is to be undone is recorded before it is done, and forgotten only after it has been undone. */
function amendment(entry: Entry, wanted: Access, origin: Origin, own: Tags, superseded: readonly string[]): Decision {
  const recorded = Object.entries(origin.policies);
  const dropped = Object.fromEntries(recorded.filter(([arn]) => !(arn in wanted.policies)));
  const kept = Object.fromEntries(recorded.filter(([arn]) => arn in wanted.policies));
  const after = { ...wanted, policies: { ...restored(entry.policies, dropped), ...wanted.policies } };
  const tags = { ...entry.tags, ...own, ...originTags(origin) };
  if (Object.keys(tags).length > MOST_TAGS) {
    const conflict = `the entry of ${nameOf(entry.principalArn)} has no room to record its owner: EKS allows ${MOST_TAGS} tags. Remove some.`;
    return { actions: [], after: entry, conflict };
  }
  const changes = edits(entry, after);
  const actions: Action[] = [
    ...tagging(entry.tags, tags),
    ...(superseded.length > 0 ? [{ to: "untag", keys: superseded } as const] : []),
    ...changes,
    ...tagging(tags, originTags({ ...origin, policies: kept })),
  ];
  return { actions, after, change: changes.length > 0 ? changeInWords(entry, after) : undefined };
}

/** The origin of an entry that counts as made here, with whatever it came with. */
function adopted(entry: Entry, grant: EntryGrant, origin: Origin): Origin {
  const policies = { ...asNew(origin.policies), ...asNew(grant.policies) };
  if (origin.entry === "made") return { ...origin, policies };
  return {
    ...origin,
    entry: "made",
    policies,
    adopted: Object.keys(entry.policies).filter((arn) => !(arn in policies)),
  };
}

/** EKS names the creator, and any entry without a username, after the principal's session. That is no disagreement. */
function wantedOf(entry: Entry, grant: EntryGrant, origin: Origin): Access {
  const eitherWill = grant.username === undefined && samePrincipal(entry.username ?? "", entry.principalArn);
  return { ...grant, username: eitherWill && origin.entry !== "made" ? entry.username : usernameOf(grant) };
}

/** What to tell the user if the change would overwrite something of someone else's without leave. */
function objection(entry: Entry, wanted: Access, origin: Origin, request: EntryRequest): string | undefined {
  if (request.adopt) return undefined;
  const theirs = Object.keys(entry.policies).filter((arn) => !(arn in origin.policies));
  if (entry.type !== wanted.type) {
    if (origin.entry === "made" && theirs.length === 0) return undefined;
    return "An entry's type cannot change. Make them agree, or set adopt: true to replace it.";
  }
  const rescopes = rescoped(entry, wanted).some((arn) => theirs.includes(arn));
  const overwrites = rescopes || (origin.entry === "found" && loginDiffers(entry, wanted));
  if (!overwrites || request.onConflict === "overwrite") return undefined;
  return 'Make them agree, or set onConflict: "overwrite" (destroy restores it) or adopt: true (destroy removes it).';
}

/** Adds what is about to be overwritten. What is recorded already is older, and stays. */
function withEarlierValues(entry: Entry, wanted: Access, origin: Origin): Origin {
  const overwritten = origin.entry === "found" && loginDiffers(entry, wanted);
  const unrecorded = rescoped(entry, wanted).filter((arn) => !(arn in origin.policies));
  const earlier = unrecorded.map((arn) => [arn, entry.policies[arn] ?? null]);
  return {
    ...origin,
    entry: overwritten ? { username: entry.username, groups: [...entry.groups] } : origin.entry,
    policies: { ...origin.policies, ...Object.fromEntries(earlier) },
  };
}

/** The wanted policies that the entry lacks, or has with another scope. */
function rescoped(entry: Entry, { policies }: Access): string[] {
  return Object.keys(policies).filter((arn) => !isDeepStrictEqual(entry.policies[arn], policies[arn]));
}

function asNew(policies: object): Origin["policies"] {
  return Object.fromEntries(Object.keys(policies).map((arn) => [arn, null]));
}

function tagging(from: Tags, to: Tags): Action[] {
  const changed = Object.entries(to).filter(([key, value]) => from[key] !== value);
  return changed.length > 0 ? [{ to: "tag", tags: Object.fromEntries(changed) }] : [];
}

function changeInWords(entry: Entry, after: Access): string {
  return `~ ${nameOf(entry.principalArn)}: ${accessInWords(entry)} becomes ${accessInWords(after)}`;
}
