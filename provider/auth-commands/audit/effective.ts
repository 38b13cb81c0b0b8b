import { principalKey } from "../../aws/arn";
import type { Lookup } from "../../aws/iam";
import { whyDead } from "../../resources/aws-auth-mapping/access-entries/entry";
import { EffectiveAccess } from "../../resources/aws-auth-mapping/model/effective";
import type { ClusterGrants } from "./types";

export function inIam({ iam }: Pick<ClusterGrants, "iam">, arn: string): Lookup {
  return iam?.principals.get(principalKey(arn));
}

/** Who can log in, now or in another authentication mode. Pure. */
export function effectiveAccessOf(grants: ClusterGrants, mode = grants.mode): EffectiveAccess {
  const alive = grants.entries
    .filter((entry) => !whyDead(entry, inIam(grants, entry.principalArn)))
    .toSorted((a, b) => a.createdAt - b.createdAt);
  const accessEntries = new Map(alive.map((entry) => [entry.principalArn, entry]));
  return new EffectiveAccess({ mode, accessEntries, awsAuth: grants.awsAuth?.lists });
}
