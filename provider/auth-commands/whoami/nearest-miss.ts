import { accountOf, canonicalArn, principalKey, samePrincipal } from "../../aws/arn";
import { type EntryList, RefusedKey, readList, unknownFields } from "../../aws-auth";
import { orUserError, UserError } from "../../core/errors";
import { closest } from "../../core/validate";
import { whyDead } from "../../resources/aws-auth-mapping/access-entries/entry";
import { KEYS } from "../../resources/aws-auth-mapping/config-map/snapshot";
import type { Grant } from "../../resources/aws-auth-mapping/model/effective";
import { matchesParts } from "../../resources/aws-auth-mapping/model/templates";
import { accountFault, arnFault } from "../audit/arns";
import { fieldFault, keyFault, unknownKeys } from "../audit/names";
import { inIam } from "../grants";
import { quoted } from "../text";
import type { EntryRow, NearestMiss, PrincipalFacts } from "./types";

interface Candidate {
  readonly row: EntryRow;
  /** Why it would not count even with the right ARN. */
  readonly ignored?: string | undefined;
}

/** The entry that comes closest to matching the principal, if any comes close. Pure. */
export function nearestMiss(facts: PrincipalFacts): NearestMiss | undefined {
  const arn = canonicalArn(facts.arn);
  // If several entries are equally close, the one with the highest precedence is taken.
  const candidates = candidatesIn(facts).toReversed();
  for (const [intended, differenceOf] of RULES) {
    for (const candidate of candidates) {
      const difference = differenceOf(candidate, arn, facts.partition);
      if (!difference) continue;
      const [written, asked] = [namedSession(candidate.row.principal), namedSession(facts.arn)];
      const isSomeoneElses = written !== undefined && asked !== undefined && written !== asked;
      return { ...candidate.row, difference: `${difference}.`, intended: intended && !isSomeoneElses };
    }
  }
  const peers = candidates.filter(({ row }) => accountOf(row.principal) === accountOf(arn));
  const names = peers.map(({ row }) => nameIn(row.principal)).filter((name) => name !== nameIn(arn));
  const similar = closest(nameIn(arn), names);
  const row = peers.find((each) => nameIn(each.row.principal) === similar)?.row;
  return row && { ...row, difference: "Its name is similar, but not the same.", intended: false };
}

type Rule = (candidate: Candidate, arn: string, partition: string | undefined) => string | false | undefined;

/**
 * The rules are ordered from the closest match down. The flag says whether such an entry was meant for the principal.
 */
const RULES: readonly (readonly [boolean, Rule])[] = [
  [true, ({ row, ignored }, arn) => (samePrincipal(row.principal, arn) || row.principal === accountOf(arn)) && ignored],
  [
    true,
    ({ row: { source, principal } }, arn, partition) => {
      if (source === "accessEntries") return undefined;
      const fault = source === "mapAccounts" ? accountFault(principal) : arnFault(principal, partition);
      const isAnySuffix =
        principalKey(principal) === `${withoutSsoSuffix(arn)}_*` && /:role\/AWSReservedSSO_/i.test(arn);
      const means = fault?.meant && (samePrincipal(fault.meant, arn) || fault.meant === accountOf(arn));
      return (isAnySuffix || !!means) && fault?.problem;
    },
  ],
  [
    true,
    ({ row }, arn) =>
      withoutUserPath(row.principal) === withoutUserPath(arn) &&
      !samePrincipal(row.principal, arn) &&
      "It has another path, and a user's path must match",
  ],
  [
    true,
    ({ row }, arn) =>
      withoutSsoSuffix(row.principal) === withoutSsoSuffix(arn) &&
      !samePrincipal(row.principal, arn) &&
      "It names the same permission set with another suffix, which changes when the set is assigned again",
  ],
  [
    // Any other wildcard may cover more principals than its author had in mind.
    false,
    ({ row: { principal } }, arn, partition) =>
      principal.includes("*") &&
      matchesParts(principal.toLowerCase().split("*"), arn.toLowerCase()) &&
      arnFault(principal, partition)?.problem,
  ],
  [
    false,
    ({ row: { source, principal } }, arn, partition) => {
      if (nameIn(principal) !== nameIn(arn) || samePrincipal(principal, arn)) return undefined;
      const fault = source === "accessEntries" ? undefined : arnFault(principal, partition);
      const other = accountOf(principal) === accountOf(arn) ? "another kind of principal" : "another account";
      return fault?.problem ?? `It has the same name, but ${other}`;
    },
  ],
  [
    false,
    ({ row: { principal } }, arn) =>
      principal.endsWith(`:iam::${accountOf(arn)}:root`) &&
      !arn.endsWith(":root") &&
      "It matches only the root user, and not everyone in the account",
  ],
];

/** Lists the entries from the lowest precedence to the highest. */
function candidatesIn(facts: PrincipalFacts): Candidate[] {
  const { mode, awsAuth, listed, entries } = facts;
  const inApiMode = mode === "API" ? "The authentication mode is API, in which EKS ignores aws-auth" : undefined;
  const inKeys = KEYS.toReversed().flatMap((key) => {
    const list = awsAuth?.read(key);
    return !list || list instanceof RefusedKey ? [] : rowsOf(key, list, inApiMode);
  });
  // A backup key may hold access that was taken away on purpose, so it is left out.
  const misnamedKeys = (awsAuth ? unknownKeys(awsAuth) : []).filter(keyFault);
  const inOtherKeys = misnamedKeys.flatMap(({ name, text, meant }) => {
    const list = meant && orUserError(() => readList(meant, text));
    if (!list || list instanceof UserError) return [];
    return rowsOf(name, list, inApiMode ?? `The key ${quoted(name)} is ignored, and only data.${meant} is read`);
  });
  const accessEntries = listed.map((principal): Candidate => {
    const entry = entries.find(({ principalArn }) => principalArn === principal);
    const dead = entry && whyDead(entry, inIam(facts, principal));
    const row = rowOf({ source: "accessEntries", principal, access: entry });
    return { row, ignored: dead && `It lets nobody in, because ${dead}` };
  });
  return [...inOtherKeys, ...inKeys, ...accessEntries];
}

export function rowOf({ source, line, principal, access }: Grant): EntryRow {
  const { type, username, groups, policies } = access ?? {};
  return { source, line, principal, username, groups, ...(source === "accessEntries" && { type, policies }) };
}

function rowsOf(source: string, list: EntryList, ignored: string | undefined): Candidate[] {
  return list.entries.flatMap(({ principal, line, username, groups }, index): Candidate[] => {
    const row = { source, line, principal, username, groups };
    if (principal) return [{ row, ignored }];
    const misnamedFields = unknownFields(list, index).filter((field) => fieldFault(list.key, field));
    return misnamedFields.flatMap(({ name, text = "" }) => {
      const why = ignored ?? `Its ARN is in the field ${quoted(name)}, which is ignored`;
      return text.startsWith("arn:") ? [{ row: { ...row, principal: text }, ignored: why }] : [];
    });
  });
}

/** The one session that an `assumed-role` ARN names. A wildcard or a template names none. */
export function namedSession(arn: string): string | undefined {
  return /:assumed-role\/[^/]+\/([\w+=,.@-]+)$/i.exec(arn.trim())?.[1]?.toLowerCase();
}

function nameIn(arn: string): string {
  return principalKey(arn).split(/[/:]/).at(-1) ?? "";
}

function withoutUserPath(arn: string): string {
  return principalKey(arn).replace(/:user\/.*\//, ":user/");
}

function withoutSsoSuffix(arn: string): string {
  return principalKey(arn).replace(/(:role\/awsreservedsso_.+)_[0-9a-f]{16}$/, "$1");
}
