import { type Entry, type EntryList, knownFields, type ProblemKind, unknownFields } from "../../aws-auth";
import type { Fault } from "./fault";
import { fieldFault } from "./names";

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
export function syntaxFaults(list: EntryList, { problem, problemKinds = [] }: Entry, index: number): Fault[] {
  const fields = unknownFields(list, index).flatMap((field) => fieldFault(list.key, field) ?? []);
  // A misspelt ARN field is one mistake, and not also a missing ARN.
  const [arnField] = knownFields(list.key);
  const explained =
    problemKinds.every((kind) => kind === "noPrincipal") && fields.some(({ meant }) => meant === arnField);
  if (!problem || explained) return fields;
  return [{ kind: "malformed", problem, fix: problemKinds.map((kind) => FIXES[kind]).join(" ") }, ...fields];
}
