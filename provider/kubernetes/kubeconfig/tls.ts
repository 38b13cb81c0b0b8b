import tls, { type ConnectionOptions } from "node:tls";
import { messageOf } from "../../core/errors";
import { readCredentialFile } from "../../core/paths";
import type { ClusterEntry } from "./schema";

export interface ClientCertificate {
  readonly cert: string;
  readonly key: string;
}

/** The PEM that an entry gives in base64 as `FIELD-data`, or else in the file that `FIELD` names. */
export async function readPem<Field extends string>(
  entry: { readonly [name in Field | `${Field}-data`]?: string | null | undefined },
  field: Field,
): Promise<string | undefined> {
  const [data, file] = [entry[`${field}-data`], entry[field]];
  if (!data && !file) return undefined;
  const pem = data
    ? Buffer.from(data, "base64").toString()
    : await readCredentialFile(file ?? "", `its "${field}" file`);
  if (pem.includes("-----BEGIN ")) return pem;
  throw new Error(data ? `its "${field}-data" is not PEM in base64` : `its "${field}" file is not PEM`);
}

/** kubectl trusts the operating system's authorities. Node has its own list, and from 22.15 can add the system's. */
function systemAuthorities(): string[] | undefined {
  return tls.getCACertificates && [...tls.getCACertificates("default"), ...tls.getCACertificates("system")];
}

/** Like Go, this trusts a given certificate even if it is an intermediate's or the server's own. */
export function secureContextFor(ca: string | string[] | undefined, client?: ClientCertificate): ConnectionOptions {
  try {
    const options = { ca: ca ?? systemAuthorities(), ...client, allowPartialTrustChain: true };
    return { secureContext: tls.createSecureContext(options) };
  } catch (error) {
    throw new Error(`its client certificate and key cannot be used (${messageOf(error)})`);
  }
}

export interface TlsSettings {
  readonly tls: ConnectionOptions;
  readonly proxyTls: ConnectionOptions | undefined;
}

export function tlsSettings(
  cluster: ClusterEntry,
  proxy: string | undefined,
  ca: string | undefined,
  client: ClientCertificate | undefined,
): TlsSettings {
  // Node would otherwise let NODE_TLS_REJECT_UNAUTHORIZED decide.
  const rejectUnauthorized = cluster["insecure-skip-tls-verify"] !== true;
  // kubectl checks an https:// proxy against the cluster's authority, and most other programs against the system's, so
  // both are trusted.
  const forProxy = (): ConnectionOptions =>
    secureContextFor(ca && [ca, ...(systemAuthorities() ?? tls.rootCertificates)], client);
  return {
    tls: { ...secureContextFor(ca, client), rejectUnauthorized, servername: cluster["tls-server-name"] || undefined },
    proxyTls: /^https:/i.test(proxy ?? "") ? { ...forProxy(), rejectUnauthorized } : undefined,
  };
}
