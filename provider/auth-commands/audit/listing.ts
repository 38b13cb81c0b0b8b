import { orUserError, UserError } from "../../core/errors";
import { ownersIn } from "../../resources/aws-auth-mapping/access-entries/tags";
import { principalId } from "../../resources/aws-auth-mapping/config-map/ledger";
import { KEYS, type Snapshot } from "../../resources/aws-auth-mapping/config-map/snapshot";
import type { Audit, ClusterGrants } from "./types";

/** A damaged record of ownership is a finding, and must not hide the entries. */
export function listingOf({ awsAuth, entries }: ClusterGrants): Pick<Audit, "awsAuth" | "accessEntries"> {
  return {
    awsAuth: awsAuth ? rowsOf(awsAuth) : [],
    accessEntries: entries.map(({ principalArn, type, username = "", groups, policies, tags }) => {
      const owners = orUserError(() => ownersIn(tags));
      return {
        principal: principalArn,
        type,
        username,
        groups,
        policies,
        owners: owners instanceof UserError ? [] : owners.map(({ owner }) => owner),
      };
    }),
  };
}

function rowsOf(awsAuth: Snapshot): Audit["awsAuth"] {
  const damaged = orUserError(() => awsAuth.ledger) instanceof UserError;
  const ownersAt = (id: string): string[] => (awsAuth.claims.get(id) ?? []).map(({ owner }) => owner);
  return KEYS.flatMap((key) =>
    awsAuth.entries(key).map(({ line, principal, sso, username, groups }) => ({
      key,
      line,
      principal: principal || (sso ? `sso:${sso.accountId}/${sso.permissionSetName}` : ""),
      username,
      groups,
      owners: damaged ? [] : ownersAt(principalId(key, principal)),
    })),
  );
}
