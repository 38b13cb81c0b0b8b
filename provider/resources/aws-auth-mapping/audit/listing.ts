import { UserError } from "../../../core/errors";
import { ownersIn } from "../access-entries/tags";
import { KEYS, type Snapshot } from "../config-map/snapshot";
import { principalId } from "../grants";
import type { Audit, Found } from "./types";

/** A damaged record of ownership is a finding, and must not hide the entries. */
export function orDamage<T>(read: () => T): T | UserError {
  try {
    return read();
  } catch (error) {
    if (error instanceof UserError) return error;
    throw error;
  }
}

export function ownersOf(awsAuth: Snapshot, id: string): string[] {
  return awsAuth.ledger.owners.filter(({ claims }) => id in claims).map(({ owner }) => owner);
}

export function listingOf({ awsAuth, entries }: Found): Pick<Audit, "awsAuth" | "accessEntries"> {
  return {
    awsAuth: awsAuth ? rowsOf(awsAuth) : [],
    accessEntries: entries.map(({ principalArn, type, username = "", groups, policies, tags }) => {
      const owners = orDamage(() => ownersIn(tags));
      return {
        principal: principalArn,
        type,
        username,
        groups: [...groups],
        policies: Object.fromEntries(Object.entries(policies).map(([arn, scope]) => [arn, [...scope]])),
        owners: owners instanceof UserError ? [] : owners.map(({ owner }) => owner),
      };
    }),
  };
}

function rowsOf(awsAuth: Snapshot): Audit["awsAuth"] {
  const damaged = orDamage(() => awsAuth.ledger) instanceof UserError;
  return KEYS.flatMap((key) =>
    awsAuth.entries(key).map(({ line, principal, sso, username, groups }) => ({
      key,
      line,
      principal: principal || (sso ? `sso:${sso.accountId}/${sso.permissionSetName}` : ""),
      username,
      groups: [...groups],
      owners: damaged ? [] : ownersOf(awsAuth, principalId(key, principal)),
    })),
  );
}
