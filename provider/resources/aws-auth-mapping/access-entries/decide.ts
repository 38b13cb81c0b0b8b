import { isDeepStrictEqual } from "node:util";
import { type Dispute, instanceToRecord, isOwnRecord } from "../../../core/ownership";
import type { Claim } from "../../../core/resource";
import type { Args } from "../schema";
import {
  type Access,
  accessInWords,
  contentOf,
  type EntryGrant,
  nameOf,
  type Scope,
  STANDARD,
  usernameOf,
} from "./access";
import { type Origin, originIn, originKeys, originTags, ownersIn, ownerTag, type Tags, tagName } from "./tags";

export interface Entry extends Access {
  readonly principalArn: string;
  readonly arn: string;
  readonly tags: Tags;
  readonly changedAt: number;
}

export type Action =
  | { readonly to: "create"; readonly access: Access; readonly tags: Tags }
  | { readonly to: "update"; readonly username: string | undefined; readonly groups: readonly string[] }
  | { readonly to: "associate"; readonly policyArn: string; readonly scope: Scope }
  | { readonly to: "disassociate"; readonly policyArn: string }
  | { readonly to: "tag"; readonly tags: Tags }
  | { readonly to: "untag"; readonly keys: readonly string[] }
  | { readonly to: "delete" };

export interface EntryRequest extends Pick<Args, "adopt" | "onConflict" | "takeOverFrom"> {
  readonly claim: Claim;
  readonly releasing: boolean;
}

/** What to do about one principal. The actions are in an order that can be killed anywhere and decided again. */
export interface Decision {
  readonly actions: readonly Action[];
  /** What the principal will have. */
  readonly after: Access | undefined;
  readonly change?: string | undefined;
  readonly warning?: string | undefined;
  readonly conflict?: string;
  readonly dispute?: Dispute;
}

/** Sorts the entry's owners into this resource and the rest. */
function claimsOn(entry: Entry | undefined, { claim, releasing }: EntryRequest) {
  const named = { ...claim, owner: tagName(claim.owner) };
  const owners = ownersIn(entry?.tags ?? {});
  const mine = owners.filter((tag) => isOwnRecord(tag, named, releasing));
  return { named, owners, mine, others: owners.filter((tag) => !mine.includes(tag)) };
}

export function decideGrant(entry: Entry | undefined, grant: EntryGrant, request: EntryRequest): Decision {
  const name = nameOf(grant.principalArn);
  const { named, owners, mine, others } = claimsOn(entry, request);
  const own = ownerTag({ owner: named.owner, instance: instanceToRecord(named, mine[0]) }, contentOf(grant));
  const wanted: Access = { ...grant, username: usernameOf(grant) };
  const create = (): Action[] => {
    const policies = Object.fromEntries(Object.keys(grant.policies).map((arn) => [arn, null]));
    const tags = { [own.key]: own.value, ...originTags({ version: 1, entry: "made", policies }) };
    return [{ to: "create", access: wanted, tags }, ...policyActions({}, grant.policies)];
  };
  if (!entry) return { actions: create(), after: wanted, change: `+ ${name} (${accessInWords(wanted)})` };

  const yielding = others.filter(({ owner }) => request.takeOverFrom.map(tagName).includes(owner));
  const rivals = others
    .filter((tag) => !yielding.includes(tag) && tag.content !== own.content)
    .map(({ owner }) => owner);
  if (rivals.length > 0) return { actions: [], after: entry, dispute: { about: name, rivals } };

  const stored = (owners.length > 0 ? originIn(entry.tags) : undefined) ?? { version: 1, entry: "found", policies: {} };
  const inherited = Object.keys(entry.policies).filter((arn) => !(arn in stored.policies));
  const origin: Origin =
    request.adopt && stored.entry !== "made" ? { ...stored, entry: "made", adopted: inherited } : { ...stored };
  // EKS names the creator, and any entry without a username, in a way of its own. That is no disagreement.
  const username =
    grant.username === undefined && origin.entry === "found" && entry.username?.startsWith("arn:")
      ? entry.username
      : wanted.username;
  const loginDiffers =
    entry.type === STANDARD && (entry.username !== username || !isDeepStrictEqual(entry.groups, grant.groups));
  const differing = Object.keys(grant.policies).filter(
    (arn) => !isDeepStrictEqual(entry.policies[arn], grant.policies[arn]),
  );
  const foreign = differing.filter((arn) => arn in entry.policies && !(arn in origin.policies));
  const change = `~ ${name}: ${accessInWords(entry)} becomes ${accessInWords({ ...wanted, username })}`;
  const conflict = (advice: string): Decision => ({
    actions: [],
    after: entry,
    conflict: `${name} has a different access entry that no resource made.\n  there:  ${accessInWords(entry)}\n  wanted: ${accessInWords(wanted)}\n  ${advice}`,
  });

  if (entry.type !== grant.type) {
    if (origin.entry !== "made")
      return conflict("An entry's type cannot change. Make them agree, or set adopt: true to replace it.");
    return { actions: [{ to: "delete" }, ...create()], after: wanted, change };
  }
  if (
    (foreign.length > 0 || (loginDiffers && origin.entry === "found")) &&
    !request.adopt &&
    request.onConflict === "fail"
  ) {
    return conflict(
      'Make them agree, or set onConflict: "overwrite" (destroy restores it) or adopt: true (destroy removes it).',
    );
  }
  if (loginDiffers && origin.entry === "found") origin.entry = { username: entry.username, groups: [...entry.groups] };
  const taken = request.adopt ? Object.keys(grant.policies) : differing;
  const earlier = taken.map((arn) => [arn, request.adopt ? null : (entry.policies[arn] ?? null)]);
  const during: Origin = { ...origin, policies: { ...Object.fromEntries(earlier), ...origin.policies } };
  const dropped = Object.entries(during.policies).filter(([arn]) => !(arn in grant.policies));
  const kept = Object.entries(during.policies).filter(([arn]) => arn in grant.policies);
  const policies = { ...restored(entry.policies, Object.fromEntries(dropped)), ...grant.policies };

  // What is to be undone is recorded before it is done, and forgotten only after it has been undone.
  const recorded = { ...entry.tags, [own.key]: own.value, ...originTags(during) };
  const stale = [...mine, ...yielding].map(({ key }) => key).filter((key) => key !== own.key);
  const edits = [
    ...(loginDiffers ? [{ to: "update", username, groups: grant.groups } as const] : []),
    ...policyActions(entry.policies, policies),
  ];
  const actions: Action[] = [
    ...tagActions(entry.tags, recorded),
    ...(stale.length > 0 ? [{ to: "untag", keys: stale } as const] : []),
    ...edits.toSorted((a, b) => Number(b.to === "associate") - Number(a.to === "associate")),
    ...tagActions(recorded, originTags({ ...during, policies: Object.fromEntries(kept) })),
  ];
  const claiming = owners.length === 0 ? `= ${request.adopt ? "adopt" : "share"} ${name}` : `= record who owns ${name}`;
  return {
    actions,
    after: { ...wanted, username, policies },
    change: edits.length > 0 ? change : actions.length > 0 ? claiming : undefined,
  };
}

/** `keptBecause` leaves the entry as it is. `justLeft` finishes the job if the other owners left at the same moment. */
export function decideRelease(
  entry: Entry | undefined,
  request: EntryRequest,
  keptBecause?: string,
  justLeft = false,
): Decision {
  const { mine, others } = claimsOn(entry, request);
  const origin = entry && originIn(entry.tags);
  if (!entry || (mine.length === 0 && !(justLeft && origin && others.length === 0)))
    return { actions: [], after: entry };
  const name = nameOf(entry.principalArn);
  const keys = mine.map(({ key }) => key);
  if (others.length > 0)
    return { actions: [{ to: "untag", keys }], after: entry, change: `= leave ${name} to its other owners` };

  const untag: Action = { to: "untag", keys: [...keys, ...originKeys(entry.tags)] };
  const stays = (reason: string): string => `${name} keeps its access entry, because ${reason}.`;
  if (keptBecause || !origin)
    return {
      actions: [untag],
      after: entry,
      change: `= leave ${name}`,
      warning: stays(keptBecause ?? "its origin is not recorded"),
    };
  const policies = restored(entry.policies, origin.policies);
  const theirs = Object.keys(policies).filter((arn) => !origin.adopted?.includes(arn));
  if (origin.entry === "made" && theirs.length === 0)
    return { actions: [{ to: "delete" }], after: undefined, change: `- ${name}` };

  const { username, groups } =
    origin.entry === "found" ? entry : origin.entry === "made" ? { ...entry, groups: [] } : origin.entry;
  const loginDiffers = username !== entry.username || !isDeepStrictEqual(groups, entry.groups);
  const reason =
    origin.entry === "made" ? `someone else has associated ${theirs.join(", ")}` : "this resource did not make it";
  return {
    actions: [
      ...(loginDiffers ? [{ to: "update", username, groups } as const] : []),
      ...policyActions(entry.policies, policies),
      untag,
    ],
    after: { type: entry.type, username, groups, policies },
    change: `~ ${name}: undo this resource's part`,
    warning: typeof origin.entry === "object" ? undefined : stays(reason),
  };
}

function restored(current: Access["policies"], earlier: Origin["policies"]): Access["policies"] {
  return Object.fromEntries(
    Object.entries({ ...current, ...earlier }).filter((pair): pair is [string, string[]] => pair[1] !== null),
  );
}

function policyActions(from: Access["policies"], to: Access["policies"]): Action[] {
  return [
    ...Object.entries(to)
      .filter(([arn, scope]) => !isDeepStrictEqual(from[arn], scope))
      .map(([policyArn, scope]): Action => ({ to: "associate", policyArn, scope })),
    ...Object.keys(from)
      .filter((arn) => !(arn in to))
      .map((policyArn): Action => ({ to: "disassociate", policyArn })),
  ];
}

function tagActions(from: Tags, to: Tags): Action[] {
  const changed = Object.entries(to).filter(([key, value]) => from[key] !== value);
  return changed.length > 0 ? [{ to: "tag", tags: Object.fromEntries(changed) }] : [];
}
