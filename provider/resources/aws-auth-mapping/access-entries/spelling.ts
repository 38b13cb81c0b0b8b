import { principalKey } from "../../../aws/arn";
import { digest } from "../../../core/values";
import type { Request } from "../request";
import type { EntryGrant } from "./declared";
import type { Entries } from "./entry";
import { mayBelongTo, originIn, ownersIn } from "./tags";

export interface SpeltGrant extends EntryGrant {
  /** The ARN in the arguments, if the entry spells it otherwise. */
  readonly declaredAs: string | undefined;
}

/**
 * The wanted entries, by ARN. An ARN without its path or in another case, as aws-auth allows, stands for an existing
 * entry of that role. It does not if the role has been made again under the new spelling.
 */
export function wantedEntries(entries: Entries, request: Request): Map<string, SpeltGrant> {
  if (request.backend !== "accessEntries") return new Map();
  const byKey = Map.groupBy(entries.listed, principalKey);
  const grants = request.declared.map(({ principal, entry, from }): SpeltGrant => {
    const key = principalKey(principal);
    const alike = byKey.get(key) ?? [];
    const role = entries.roles.get(key);
    const standsFor = (arn: string): boolean =>
      [arn.toLowerCase(), key].includes(principal.toLowerCase()) &&
      (role ? arn === role.arn : !wasRespelt(arn, entries, request));
    const existing = alike.includes(principal) ? undefined : alike.find(standsFor);
    return { ...entry, from, principalArn: existing ?? principal, declaredAs: existing && principal };
  });
  return new Map(grants.map((grant) => [grant.principalArn, grant]));
}

/** Without IAM's word: whether this resource used to declare the entry's own spelling, and so now means another role. */
function wasRespelt(arn: string, { read }: Entries, { memory, former, edited, claimant }: Request): boolean {
  if (memory?.aliased && former.includes(arn)) return !memory.aliased.includes(digest(arn));
  const tags = read.get(arn)?.tags ?? {};
  if (!edited || !mayBelongTo(tags, claimant) || ownersIn(tags).length > 1) return false;
  // EKS makes an entry only under the role's own spelling.
  const origin = originIn(tags);
  return origin?.entry === "made" && !origin.adopted;
}
