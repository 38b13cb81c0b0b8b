import { isDeepStrictEqual } from "node:util";
import type { Claim } from "../../../core/legacy";
import { type Dispute, isOwnRecord } from "../../../core/ownership";
import type { Args } from "../schema";
import { type Access, isAdminPolicy, type Scope, STANDARD } from "./access";
import { type Origin, type OwnerTag, ownersIn, type Tags, tagName } from "./tags";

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
export function claimsOn({ tags }: Entry, { claim, releasing }: EntryRequest): Record<"mine" | "others", OwnerTag[]> {
  const named = { ...claim, owner: tagName(claim.owner) };
  const owners = ownersIn(tags);
  const mine = owners.filter((tag) => isOwnRecord(tag, named, releasing));
  return { mine, others: owners.filter((tag) => !mine.includes(tag)) };
}

export function loginDiffers(from: Access, to: Access): boolean {
  return from.type === STANDARD && (from.username !== to.username || !isDeepStrictEqual(from.groups, to.groups));
}

/** The policies as they were before the recorded ones were associated. */
export function restored(current: Access["policies"], earlier: Origin["policies"]): Access["policies"] {
  const all = Object.entries({ ...current, ...earlier });
  return Object.fromEntries(all.flatMap(([arn, scope]) => (scope ? [[arn, scope]] : [])));
}

/** Gives before it takes, the admin policy first, so that the principal is never left with less than either. */
export function edits(from: Access, to: Access): Action[] {
  const given = Object.entries(to.policies)
    .filter(([arn, scope]) => !isDeepStrictEqual(from.policies[arn], scope))
    .sort(([a], [b]) => Number(isAdminPolicy(b)) - Number(isAdminPolicy(a)));
  const taken = Object.keys(from.policies).filter((arn) => !(arn in to.policies));
  return [
    ...given.map(([policyArn, scope]): Action => ({ to: "associate", policyArn, scope })),
    ...(loginDiffers(from, to) ? [{ to: "update", username: to.username, groups: to.groups } as const] : []),
    ...taken.map((policyArn): Action => ({ to: "disassociate", policyArn })),
  ];
}
