import { readCredentialFile } from "../../core/paths";
import type { UserEntry } from "./schema";
import { type ClientCertificate, readPem } from "./tls";

/** The `Authorization` header that the user's own fields give. */
export async function staticAuthorization(user: UserEntry): Promise<string | undefined> {
  const { token, tokenFile, username, password } = user;
  // The file takes precedence, and `token` is used while the file cannot be read.
  const fromFile =
    tokenFile &&
    (await readCredentialFile(tokenFile, 'its "tokenFile" file').catch((error: unknown) => {
      if (!token) throw error;
    }));
  const bearer = fromFile?.trim() || token?.trim();
  if (bearer) return `Bearer ${bearer}`;
  if (tokenFile) throw new Error('its "tokenFile" is empty');
  return username ? `Basic ${Buffer.from(`${username}:${password ?? ""}`).toString("base64")}` : undefined;
}

export async function staticCertificate(user: UserEntry): Promise<ClientCertificate | undefined> {
  const cert = await readPem(user, "client-certificate");
  if (!cert) return undefined;
  const key = await readPem(user, "client-key");
  if (!key) throw new Error('it has a "client-certificate" but no "client-key"');
  return { cert, key };
}

export function impersonationHeaders(user: UserEntry): Record<string, string[]> {
  const extras = Object.entries(user["as-user-extra"] ?? {}).map(([key, values]) => {
    const escaped = encodeURIComponent(key).replaceAll("(", "%28").replaceAll(")", "%29");
    return [`impersonate-extra-${escaped}`, values] as const;
  });
  const headers = [
    ["impersonate-user", user.as ? [user.as] : []],
    ["impersonate-uid", user["as-uid"] ? [user["as-uid"]] : []],
    ["impersonate-group", user["as-groups"] ?? []],
    ...extras,
  ] as const;
  // The server reads headers as UTF-8, but Node writes them as Latin-1, so each value is passed as its UTF-8 bytes.
  const asBytes = (value: string): string => Buffer.from(value).toString("latin1");
  return Object.fromEntries(
    headers.filter(([, values]) => values.length > 0).map(([name, values]) => [name, values.map(asBytes)]),
  );
}
