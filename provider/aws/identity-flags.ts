import { shellWord } from "../core/text";
import { flag } from "../core/wording";
import type { Identity } from "./credentials";

/** The flags with which a printed command acts as this identity. A hidden external id comes from the user's shell. */
export function identityFlags(
  { profile, assumeRoles }: Partial<Pick<Identity, "profile">> & Pick<Identity, "assumeRoles">,
  region: string,
  hideExternalIds: boolean,
): string[] {
  const roles = assumeRoles.map((role, at) => {
    if (Object.keys(role).length === 1) return flag("assumeRoles", role.roleArn);
    if (!hideExternalIds || !role.externalId) return flag("assumeRoles", role);
    const before = JSON.stringify({ ...role, externalId: undefined }).replace(/}$/, ',"externalId":"');
    const variable = at === 0 ? "EXTERNAL_ID" : `EXTERNAL_ID_${at + 1}`;
    return `--assume-roles ${shellWord(before)}"\${${variable}:?}"${shellWord('"}')}`;
  });
  return [flag("region", region), ...(profile ? [flag("profile", profile)] : []), ...roles];
}
