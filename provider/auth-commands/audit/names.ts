import { knownFields, type ListKey, type UnknownField } from "../../aws-auth";
import { closest } from "../../core/validate";
import { KEYS, type Snapshot } from "../../resources/aws-auth-mapping/config-map/snapshot";
import { type Fault, quoted } from "./fault";

/**
 * People keep notes and backups in fields and keys with names like these. They are not meant to grant access, so they
 * are not reported.
 */
const NOTE_NAME =
  /comment|descr|note|owner|team|ticket|reason|purpose|contact|e-?mail|created|managed|^userid$|^x-|^_/i;
const BACKUP_NAME = /(?<![a-z])(backup|bak|old|orig|original|copy|disabled|readme)|Backup|Old|Copy/;

interface FieldFault extends Fault {
  /** The known field that this one is a misspelling of. */
  readonly meant?: string | undefined;
}

/** Returns `undefined` for a note, which is ignored on purpose. */
export function fieldFault(key: ListKey, { name, text }: UnknownField): FieldFault | undefined {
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
export function unknownKeys({ configMap }: Snapshot): UnknownKey[] {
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
