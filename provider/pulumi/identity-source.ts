import { existsSync } from "node:fs";
import { relative, resolve } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { AwsProviderConfig, WebIdentity } from "../aws/provider-config";
import { expandHome } from "../core/paths";
import { plainJson } from "../core/values";

/** Where a resource's AWS settings came from. It is stored, because refresh and destroy do not run the program. */
export interface IdentitySource {
  /** The settings that come from the stack's config. If `profile` is one, the config's credentials are used too. */
  readonly fromStack: readonly string[];
  /** The keys of that config that held a credential, such as `aws:accessKey`. */
  readonly credentialKeys?: readonly string[] | undefined;
  /** The stack's settings file had the config that the program saw, so it can be trusted to have the present one. */
  readonly inStackFile?: boolean | undefined;
  /** The web identity of its `aws.Provider`. It has no token, and its file is relative to the project folder. */
  readonly webIdentity?: WebIdentity | undefined;
  /** The web identity is a secret of the provider. */
  readonly secret?: boolean | undefined;
  /**
   * A transform or an option gave the resource other settings than the program resolved, so the stored inputs are the
   * true ones.
   */
  readonly overridden?: boolean | undefined;
}

export function storableWebIdentity({
  webIdentityToken: _,
  webIdentityTokenFile: file,
  ...role
}: WebIdentity): WebIdentity {
  return { ...role, webIdentityTokenFile: file && relative(process.cwd(), expandHome(file)) };
}

/** The stored web identity with a token that can be found now, or else a warning that it is not used. */
export function restoreWebIdentity(stored: WebIdentity, inProgram: readonly WebIdentity[]): AwsProviderConfig {
  const present = inProgram.find(({ roleArn }) => roleArn === stored.roleArn);
  if (present) {
    const { webIdentityToken, webIdentityTokenFile } = present;
    return { credentials: { assumeRoleWithWebIdentity: { ...stored, webIdentityToken, webIdentityTokenFile } } };
  }
  const candidates = [stored.webIdentityTokenFile, process.env.AWS_WEB_IDENTITY_TOKEN_FILE];
  const file = candidates.find((path) => path && existsSync(path));
  if (file) return { credentials: { assumeRoleWithWebIdentity: { ...stored, webIdentityTokenFile: resolve(file) } } };
  return {
    warning:
      "This resource was applied through an aws.Provider's assumeRoleWithWebIdentity, whose token is not stored. " +
      "Set AWS_WEB_IDENTITY_TOKEN_FILE to use that role. Until then the environment's credentials are used, if they " +
      "belong to the same account.",
  };
}

/** State of an older release has no source. It needs one only for credentials that are in no argument. */
export function sameSource(
  stored: IdentitySource | undefined,
  present: IdentitySource | undefined,
  hasCredentials: boolean,
): boolean {
  if (!stored) return !hasCredentials;
  const comparable = (source: IdentitySource | undefined): unknown =>
    plainJson({ ...source, webIdentity: source?.webIdentity && { ...source.webIdentity, sessionName: undefined } });
  return isDeepStrictEqual(comparable(stored), comparable(present));
}
