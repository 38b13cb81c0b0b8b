import type { Entry, EntryList, Item, ListKey, ProblemKind, Value } from "./types";

type Fields = Map<string, Value>;
type Problem = readonly [kind: ProblemKind, message: string];

export const PRINCIPAL_FIELD = { mapRoles: "rolearn", mapUsers: "userarn" } as const;

/** Decodes one item of a list as the authenticator does, and records what is badly typed. */
export function decodeEntry(key: ListKey, { value, repeated }: Pick<Item, "value" | "repeated">, line: number): Entry {
  const problems = repeated.map((name): Problem => ["repeatedField", `${name} is set twice, and the last one counts`]);
  const entry = key === "mapAccounts" ? decodeAccount(value, problems) : decodeMapping(key, value, problems);
  if (problems.length === 0) return { ...entry, line };
  const problem = [...new Set(problems.map(([, message]) => message))].slice(0, 5).join("; ");
  return { ...entry, line, problem, problemKinds: [...new Set(problems.map(([kind]) => kind))] };
}

/** Accounts are decoded straight into strings, so a bare number keeps its spelling. */
function decodeAccount(value: Value, problems: Problem[]): Omit<Entry, "line"> {
  const principal = typeof value === "string" ? value : value !== null && "spelling" in value ? value.spelling : "";
  if (!principal) problems.push(["notAccountId", `the entry is ${describe(value)}, not an account id`]);
  return { principal, username: "", groups: [] };
}

/** Roles and users pass through Go's JSON decoder, which skips a value of the wrong type and carries on. */
function decodeMapping(key: keyof typeof PRINCIPAL_FIELD, value: Value, problems: Problem[]): Omit<Entry, "line"> {
  if (!(value instanceof Map)) {
    problems.push(["notMap", `the entry is ${describe(value)}, not a map`]);
    return { principal: "", username: "", groups: [] };
  }
  const principal = text([value], PRINCIPAL_FIELD[key], problems);
  const mapping = { principal, username: text([value], "username", problems), groups: groups(value, problems) };
  const matcher = key === "mapRoles" ? sso(value, problems) : undefined;
  if (!principal && !matcher) problems.push(["noPrincipal", `it has no ${PRINCIPAL_FIELD[key]}`]);
  if (principal && matcher) problems.push(["arnAndSso", "it has both rolearn and sso"]);
  return matcher ? { ...mapping, sso: matcher } : mapping;
}

/** Go's JSON decoder matches field names in any case, and also takes the long s (U+017F) for an s. */
function isSpellingOf(name: string, field: string): boolean {
  return field.length === name.length && field.replaceAll("\u017f", "s").toLowerCase() === name.toLowerCase();
}

/** The authenticator converts YAML to JSON with sorted keys, so the spellings of a field apply in that order. */
function valuesOf(fields: Fields, name: string, problems: Problem[]): Value[] {
  const spellings = [...fields.keys()].filter((field) => isSpellingOf(name, field));
  if (spellings.length > 1)
    problems.push(["repeatedField", `${name} is set twice, as ${spellings.sort().join(" and ")}`]);
  return spellings.map((field) => fields.get(field) ?? null);
}

function text(objects: readonly Fields[], name: string, problems: Problem[]): string {
  let result = "";
  for (const value of objects.flatMap((fields) => valuesOf(fields, name, problems))) {
    if (typeof value === "string") result = value;
    else if (value !== null) problems.push(["notString", `${name} is ${describe(value)}, not a string`]);
  }
  return result;
}

function groups(fields: Fields, problems: Problem[]): string[] {
  let result: string[] = [];
  // Go decodes a second spelling into the same array, so what it skips there keeps the earlier value.
  let reused: string[] = [];
  for (const value of valuesOf(fields, "groups", problems)) {
    if (value !== null && !Array.isArray(value)) {
      problems.push(["notList", `groups is ${describe(value)}, not a list`]);
      continue;
    }
    if (!value?.length) reused = [];
    result = (value ?? []).map((group, index) => {
      if (typeof group === "string") reused[index] = group;
      else problems.push(["notString", `a group is ${describe(group)}, not a string`]);
      return reused[index] ?? "";
    });
  }
  return result;
}

function sso(fields: Fields, problems: Problem[]): Entry["sso"] {
  let objects: Fields[] = [];
  for (const value of valuesOf(fields, "sso", problems)) {
    if (value === null) objects = [];
    else if (value instanceof Map) objects.push(value);
    else problems.push(["notMap", `sso is ${describe(value)}, not a map`]);
  }
  if (objects.length === 0) return undefined;
  return {
    permissionSetName: text(objects, "permissionSetName", problems),
    accountId: text(objects, "accountID", problems),
  };
}

function describe(value: Value): string {
  if (value === null || value === "") return "empty";
  if (typeof value === "string") return "a string";
  if (Array.isArray(value)) return "a list";
  return value instanceof Map ? "a map" : `a ${value.type}`;
}

export interface UnknownField {
  readonly name: string;
  /** Its value, if that is a string. */
  readonly text: string | undefined;
}

/** The fields that the authenticator reads in an entry of this key, the ARN's first. */
export function knownFields(key: ListKey): string[] {
  if (key === "mapAccounts") return [];
  return [PRINCIPAL_FIELD[key], "username", "groups", ...(key === "mapRoles" ? ["sso"] : [])];
}

/** Returns the fields of an entry that the authenticator silently ignores. */
export function unknownFields({ key, layout }: EntryList, index: number): UnknownField[] {
  const fields = layout.items[index]?.value;
  if (key === "mapAccounts" || !(fields instanceof Map)) return [];
  return [...fields]
    .filter(([name]) => !knownFields(key).some((known) => isSpellingOf(known, name)))
    .map(([name, value]) => ({ name, text: typeof value === "string" ? value : undefined }));
}
