import { canonicalArn } from "../../../aws/arn";
import type { Entry as Line, ListKey } from "../../../aws-auth";
import { UserError } from "../../../core/errors";
import { accessInWords, STANDARD } from "../access-entries/access";
import type { Entry } from "../access-entries/decision";
import { ownersIn } from "../access-entries/tags";
import { KEYS, type Snapshot } from "../config-map/snapshot";
import { NODE_GROUP, nameOf, principalId } from "../grants";
import { orDamage } from "./listing";
import type { Finding, Found } from "./types";

/** What is broken, or does not mean what it seems to. Pure. */
export function findingsOf({ mode, awsAuth, entries }: Found): Finding[] {
  const records = [orDamage(() => awsAuth?.ledger), ...entries.map(({ tags }) => orDamage(() => ownersIn(tags)))];
  const damage = records.flatMap((record): Finding[] =>
    record instanceof UserError ? [{ kind: "ownership", message: record.message }] : [],
  );
  if (!awsAuth) return damage;
  const byPrincipal = new Map(entries.map((entry) => [loginKey(entry.principalArn), entry]));
  const inKeys = KEYS.flatMap((key) => {
    const list = awsAuth.read(key);
    if (list instanceof UserError) return [unreadable(key, list)];
    return list.entries.flatMap((entry) => {
      const overriding = byPrincipal.get(loginKey(entry.principal));
      const found = mode === "API" ? [ignored(key, entry, overriding)] : faultsOf(awsAuth, key, entry, overriding);
      return found.map((finding) => ({ ...finding, key, line: entry.line }));
    });
  });
  return [...inKeys, ...damage];
}

function loginKey(arn: string): string {
  return canonicalArn(arn).toLowerCase();
}

function unreadable(key: ListKey, { message }: UserError): Finding {
  const [, line, reason = message] = /, line (\d+): (.*)\. The key was left alone/s.exec(message) ?? [];
  return {
    kind: "unreadable",
    key,
    line: line === undefined ? undefined : Number(line),
    message:
      `${reason}. The key cannot be read, so nobody in it can count on logging in. ` +
      "Correct it with `kubectl edit -n kube-system configmap/aws-auth`.",
  };
}

function ignored(key: ListKey, entry: Line, overriding: Entry | undefined): Finding {
  const name = entry.principal ? nameOf(key, entry) : "this entry";
  const outcome = overriding ? `Only the access entry of ${name} counts` : `No access entry stands in for ${name}`;
  return { kind: "apiMode", message: `the authentication mode is API, in which EKS ignores aws-auth. ${outcome}.` };
}

function faultsOf(awsAuth: Snapshot, key: ListKey, entry: Line, overriding: Entry | undefined): Finding[] {
  const { principal, problem, groups } = entry;
  const found: Finding[] = problem ? [{ kind: "malformed", message: `${problem}.` }] : [];
  if (!principal) return found;
  const name = nameOf(key, entry);
  if (key === "mapRoles" && /:role\/.*\//i.test(principal)) {
    const message = `${name} has a path, so it never matches. Write ${principal.replace(/(:role\/).*\//i, "$1")}.`;
    return [...found, { kind: "rolePath", message }];
  }
  // A repeated account changes nothing.
  const last = key === "mapAccounts" ? entry : awsAuth.matches(key, principalId(key, principal)).at(-1)?.entry;
  if (last && last !== entry) {
    const message = `${name} is shadowed by line ${last.line}: the last entry wins, and groups are not merged.`;
    found.push({ kind: "shadowed", message });
  }
  // EKS itself puts a node role in both places.
  if (overriding && !(overriding.type !== STANDARD && groups.includes(NODE_GROUP))) {
    const message = `${name} has an access entry, which overrides this one with ${accessInWords(overriding)}.`;
    found.push({ kind: "overridden", message });
  }
  return found;
}
