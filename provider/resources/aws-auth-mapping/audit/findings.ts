import { type Entry as Line, type ListKey, RefusedKey } from "../../../aws-auth";
import { orUserError, UserError } from "../../../core/errors";
import { ownersIn } from "../access-entries/tags";
import { KEYS } from "../config-map/snapshot";
import { accessInWords, NODE_GROUP, STANDARD, subjectOf } from "../model/access";
import { EffectiveAccess, type Grant } from "../model/effective";
import type { ClusterGrants, Finding } from "./types";

/** What is broken, or does not mean what it seems to. Pure. */
export function findingsOf({ mode, awsAuth, entries }: ClusterGrants): Finding[] {
  const records = [orUserError(() => awsAuth?.ledger), ...entries.map(({ tags }) => orUserError(() => ownersIn(tags)))];
  const damage = records.flatMap((record): Finding[] =>
    record instanceof UserError ? [{ kind: "ownership", message: record.message }] : [],
  );
  if (!awsAuth) return damage;
  const accessEntries = new Map(entries.map((entry) => [entry.principalArn, entry]));
  const access = new EffectiveAccess({ mode, accessEntries, awsAuth: awsAuth.lists });
  const inKeys = KEYS.flatMap((key) => {
    const list = awsAuth.read(key);
    if (list instanceof RefusedKey) return [unreadable(key, list)];
    return list.entries.flatMap((entry, index) => {
      const grants = entry.principal ? access.grantsOf(entry.principal) : [];
      const found = mode === "API" ? [ignored(entry, grants)] : faultsOf(key, index, entry, grants);
      return found.map((finding) => ({ ...finding, key, line: entry.line }));
    });
  });
  return [...inKeys, ...damage];
}

function unreadable(key: ListKey, { line, reason }: RefusedKey): Finding {
  const message =
    `${reason}. The key cannot be read, so nobody in it can count on logging in. ` +
    "Correct it with `kubectl edit -n kube-system configmap/aws-auth`.";
  return { kind: "unreadable", key, line, message };
}

function ignored({ principal }: Line, grants: readonly Grant[]): Finding {
  const name = principal ? subjectOf(principal) : "this entry";
  const outcome =
    grants.length > 0 ? `Only the access entry of ${name} counts` : `No access entry stands in for ${name}`;
  return { kind: "apiMode", message: `the authentication mode is API, in which EKS ignores aws-auth. ${outcome}.` };
}

/** `grants` are all that apply to the entry's principal, the one in effect first. */
function faultsOf(
  key: ListKey,
  index: number,
  { principal, problem, groups }: Line,
  grants: readonly Grant[],
): Finding[] {
  const found: Finding[] = problem ? [{ kind: "malformed", message: `${problem}.` }] : [];
  // A repeated account changes nothing.
  if (!principal || key === "mapAccounts") return found;
  const name = subjectOf(principal);
  if (/:role\/.*\//i.test(principal)) {
    const message = `${name} has a path, so it never matches. Write ${principal.replace(/(:role\/).*\//i, "$1")}.`;
    return [...found, { kind: "rolePath", message }];
  }
  const last = grants.find(({ source }) => source === "mapRoles" || source === "mapUsers");
  if (last && (last.source !== key || last.index !== index)) {
    const [where, rule] =
      last.source === key ? ["", "the last entry wins"] : [`${last.source} `, "mapRoles is read first"];
    const message = `${name} is shadowed by ${where}line ${last.line}: ${rule}, and groups are not merged.`;
    found.push({ kind: "shadowed", message });
  }
  const overriding = grants.find(({ source }) => source === "accessEntries")?.access;
  // EKS itself puts a node role in both places.
  if (overriding && !(overriding.type !== STANDARD && groups.includes(NODE_GROUP))) {
    const message = `${name} has an access entry, which overrides this one with ${accessInWords(overriding)}.`;
    found.push({ kind: "overridden", message });
  }
  return found;
}
