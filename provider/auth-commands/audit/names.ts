import { knownFields, type ListKey, type ProblemKind, type UnknownField, unknownFields } from "../../aws-auth";
import { closest } from "../../core/validate";
import { KEYS, type ParsedAwsAuth } from "../../resources/aws-auth-mapping/config-map/parsed";
import type { Line } from "../grants";
import { type Fault, quoted } from "./findings";

/**
 * People keep notes and backups in fields and keys with names like these. They are not meant to grant access, so they
 * are not reported.
 */
const NOTE_NAME =
  /comment|descr|note|owner|team|ticket|reason|purpose|contact|e-?mail|created|managed|^userid$|^x-|^_/i;
const BACKUP_NAME = /(?<![a-z])(backup|bak|old|orig|original|copy|disabled|readme)|Backup|Old|Copy/;

const FIXES: Readonly<Record<ProblemKind, string>> = {
  repeatedField: "Start each entry with `- `, and set each field once.",
  notList: "Write groups as a list, with `- ` before each.",
  notString: "Put the value in quotes.",
  notMap: "Write it as `field: value` lines, or remove it.",
  notAccountId: "Write the 12 digits in quotes.",
  noPrincipal: "Add the ARN, or remove the `- ` if these fields belong to the entry above.",
  arnAndSso: "Keep one of the two. An authenticator that knows sso drops such an entry.",
};

/** An aws-auth entry's badly typed, missing and misspelt fields. */
export function syntaxFaults({ list, index, entry: { problem, problemKinds = [] } }: Line): Fault[] {
  const fields = unknownFields(list, index).flatMap((field) => fieldFault(list.key, field) ?? []);
  // A misspelt ARN field is one mistake, and not also a missing ARN.
  const [arnField] = knownFields(list.key);
  const explained =
    problemKinds.every((kind) => kind === "noPrincipal") && fields.some(({ meant }) => meant === arnField);
  if (!problem || explained) return fields;
  return [{ kind: "malformed", problem, fix: problemKinds.map((kind) => FIXES[kind]).join(" ") }, ...fields];
}

/** Returns `undefined` for a note, which is ignored on purpose. */
export function fieldFault(key: ListKey, { name, text }: UnknownField): Fault | undefined {
  const [arnField = "", ...others] = knownFields(key);
  const fault = (fix: string): Fault => ({
    kind: "unknownField",
    problem: `the field ${quoted(name)} is ignored`,
    fix,
  });
  const nestedKey = KEYS.find((each) => each.toLowerCase() === name.toLowerCase());
  if (nestedKey) return fault(`Indent it less, so that it becomes the ConfigMap's key ${nestedKey}.`);
  if (NOTE_NAME.test(name)) return undefined;
  const namesArn = /arn$/i.test(name) || text?.startsWith("arn:");
  if (/polic|namespace/i.test(name)) return fault("Only RBAC or an access entry's policies can do that. Remove it.");
  const meant = namesArn ? arnField : closest(name, [arnField, ...others]);
  if (meant) return { ...fault(`Write ${meant}.`), meant };
  return fault(`An entry has only ${arnField}, username and groups. Rename or remove it.`);
}

export interface UnknownKey {
  readonly name: string;
  readonly text: string;
  readonly meant: ListKey | undefined;
}

/** The keys that the authenticator does not read. Its three are case-sensitive. */
export function unknownKeys({ configMap }: ParsedAwsAuth): UnknownKey[] {
  const { data = {}, binaryData = {} } = configMap;
  const decoded = Object.entries(binaryData).map(([name, text]) => [name, Buffer.from(text, "base64").toString()]);
  const others = Object.entries(data).filter(([name]) => !KEYS.some((key) => key === name));
  return [...others, ...decoded].map(([name = "", text = ""]) => {
    const byContent = /rolearn/i.test(text) ? "mapRoles" : /userarn/i.test(text) ? "mapUsers" : undefined;
    const byName = /group/i.test(name) ? undefined : closest(name, KEYS);
    return { name, text, meant: KEYS.find((key) => key === byName) ?? byContent };
  });
}

/** Returns `undefined` for a backup or a note, which is ignored on purpose. */
export function keyFault({ name, text, meant }: UnknownKey): Fault | undefined {
  if (BACKUP_NAME.test(name) || (NOTE_NAME.test(name) && !/(role|user)arn"?:/i.test(text))) return undefined;
  const problem = `the authenticator reads only mapRoles, mapUsers and mapAccounts under data, so this key is ignored`;
  const fix = meant
    ? `Move its entries to data.${meant}.`
    : /group/i.test(name)
      ? "IAM groups cannot be mapped. Map each member, or a role that the group may assume."
      : "Remove it, unless another tool reads it.";
  const grants = /arn:|\d{12}|(role|user)arn/i.test(text) || (meant !== undefined && /\w/.test(text));
  return { kind: "unknownKey", problem, fix, warning: !grants };
}
