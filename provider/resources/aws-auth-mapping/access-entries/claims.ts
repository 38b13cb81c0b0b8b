import { isDeepStrictEqual } from "node:util";
import { type Claim, isOwnClaim, type Settlement } from "../../../core/claims";
import { digest } from "../../../core/values";
import { subjectOf } from "../model/access";
import { type Request, settle } from "../request";
import { contentOf, type EntryGrant } from "./declared";
import type { Entry } from "./entry";
import { type Origin, type OwnerTag, originIn, originKeys, ownersIn, ownerTag, type Tags, tagName } from "./tags";

/** The claims on one access entry, once a run has settled its own. */
export interface EntryClaims extends Pick<Settlement, "disputes" | "otherInstances"> {
  /** Whether anyone claims the entry now. */
  readonly claimed: boolean;
  readonly origin: Origin | undefined;
  /** The run lets go of a claim. */
  readonly letsGo: boolean;
  /** The claims that stay, apart from the run's own, and their tags. */
  readonly others: readonly Claim[];
  readonly othersTags: Tags;
  /** Empty unless the run claims the entry. */
  readonly ownTag: Tags;
  /** The owners' tags that are to be removed. */
  readonly staleKeys: readonly string[];
}

/** `vacated` is set if the principal is mapped elsewhere from now on. Pure. Throws if a tag is damaged. */
export function claimsOn(
  entry: Entry | undefined,
  arn: string,
  grant: EntryGrant | undefined,
  vacated: boolean,
  request: Request,
): EntryClaims {
  const { claimant, takeOverFrom } = request;
  const tags = entry ? ownersIn(entry.tags) : [];
  const claimIn = ({ owner, instance, content }: OwnerTag): Claim => {
    // A tag holds a long name in a shortened form.
    const named = [claimant.owner, ...takeOverFrom].find((name) => tagName(name) === owner);
    return { owner: named ?? owner, instance, key: arn, value: content };
  };
  const valid = entry ? winners(tags, entry) : [];
  const recovered = entry && tags.length === 0 ? lostOrigin(entry, request) : undefined;
  const own = {
    owner: claimant.owner,
    instance: claimant.instance ?? "",
    key: arn,
    value: grant ? contentOf(grant) : "",
  };
  const held = recovered ? [own] : valid.map(claimIn);
  const declarations = grant ? [{ key: arn, value: contentOf(grant), subject: subjectOf(arn) }] : [];
  const settled = settle(held, request, declarations, vacated ? [arn] : []);

  const others = settled.claims.filter((claim) => !isOwnClaim(claim, claimant));
  const staying = valid.filter((tag) => others.some((claim) => isDeepStrictEqual(claim, claimIn(tag))));
  const mine = settled.claims.find((claim) => isOwnClaim(claim, claimant));
  const standing = valid.find((tag) => isDeepStrictEqual(claimIn(tag), mine));
  const textOf = (kept: readonly OwnerTag[]): Tags =>
    Object.fromEntries(kept.map(({ key }) => [key, entry?.tags[key] ?? ""]));
  const othersTags = textOf(staying);
  const ownTag = standing ? textOf([standing]) : mine ? ownerTag(mine, Object.keys(othersTags)) : {};
  const lostRace = tags.some((tag) => !valid.includes(tag) && isOwnClaim(claimIn(tag), claimant));
  return {
    ...settled,
    claimed: held.length > 0,
    origin: recovered ?? (entry && held.length > 0 ? originIn(entry.tags) : undefined),
    letsGo: !grant && (lostRace || settled.released.length + settled.leftToOthers.length > 0),
    others,
    othersTags,
    ownTag,
    staleKeys: tags.map(({ key }) => key).filter((key) => !(key in othersTags || key in ownTag)),
  };
}

/**
 * Claims that disagree can both be written only at the same moment. Every reader picks the same winner: the claim
 * that is in effect, or else the first by key. The rest count for nothing, and the winner removes them.
 */
function winners(tags: readonly OwnerTag[], entry: Entry): readonly OwnerTag[] {
  if (tags.every(({ content }) => content === tags[0]?.content)) return tags;
  const recorded = originIn(entry.tags)?.policies ?? {};
  const associatedHere = Object.fromEntries(Object.entries(entry.policies).filter(([arn]) => arn in recorded));
  const inEffect = [contentOf(entry), contentOf({ ...entry, policies: associatedHere })];
  const ordered = tags.toSorted((a, b) => (a.key < b.key ? -1 : 1));
  const winner = ordered.find(({ content }) => inEffect.includes(content)) ?? ordered[0];
  return tags.filter(({ content }) => content === winner?.content);
}

/** Tells this entry, as it is now, from a changed one and from any that is made later. */
function proofOf(entry: Entry): string {
  return digest(`${entry.principalArn} ${entry.createdAt} ${contentOf(entry)}`);
}

/** The proof of an entry that the claimant alone holds, and that its destroy would delete. */
export function proofIfMade(entry: Entry, request: Request): string[] {
  const [tag, ...more] = ownersIn(entry.tags);
  if (!tag || more.length > 0 || tag.instance !== request.claimant.instance) return [];
  const origin = originIn(entry.tags);
  const whole = origin?.entry === "made" && Object.keys(entry.policies).every((arn) => arn in origin.policies);
  return whole ? [proofOf(entry)] : [];
}

/** The origin of an entry whose tags are lost, if the state proves that it is this resource's. */
function lostOrigin(entry: Entry, { memory, done }: Request): Origin | undefined {
  if (done?.entries.has(entry.principalArn) || !memory?.made?.includes(proofOf(entry))) return undefined;
  const policies = Object.fromEntries(Object.keys(entry.policies).map((arn) => [arn, null]));
  return { version: 1, entry: "made", policies };
}

/** The run has just taken its tag off, and so did the other owners at the same moment. It must finish the job. */
export function isAbandoned(entry: Entry, { done }: Request): boolean {
  return (
    !!done?.entries.has(entry.principalArn) && ownersIn(entry.tags).length === 0 && originKeys(entry.tags).length > 0
  );
}
