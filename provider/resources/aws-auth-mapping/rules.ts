import { isDeepStrictEqual } from "node:util";
import type { Rule } from "../../core/resource";
import { declaredEntries, inexpressible } from "./access-entries/access";
import { hasPolicies, usesAccessEntries } from "./backend";
import { contentId, declaredGrants, type Grant, principalId } from "./grants";
import { type Args, LISTS } from "./schema";

const eachPrincipalMappedOneWay: Rule<Args> = {
  reads: LISTS,
  check(args) {
    const policies = new Map(declaredEntries(args).map((entry) => [entry.path, entry.policies]));
    const agree = (a: Grant, b: Grant): boolean =>
      contentId(a) === contentId(b) && isDeepStrictEqual(policies.get(a.path), policies.get(b.path));
    const byPrincipal = Map.groupBy(declaredGrants(args), (grant) => principalId(grant.key, grant.principal));
    return [...byPrincipal.values()].flatMap(([first, ...rest]) =>
      rest
        .filter((grant) => first && !agree(grant, first))
        .map(({ path }) => ({
          path,
          message: `maps the same principal as ${first?.path}, differently. Merge the two.`,
        })),
    );
  },
};

/** As far as the arguments alone choose the backend. The plan checks again once the cluster's mode is known. */
const backendCanExpressIt: Rule<Args> = {
  reads: [...LISTS, "backend"],
  check(args) {
    if (usesAccessEntries(args, undefined)) return inexpressible(args);
    return hasPolicies(args)
      ? [{ path: "backend", message: 'cannot be "configMap" when a mapping has "policies"' }]
      : [];
  },
};

export const rules = [eachPrincipalMappedOneWay, backendCanExpressIt];
