import { writeFileSync } from "node:fs";
import { createServer } from "node:https";
import { join } from "node:path";
import { createSecureContext } from "node:tls";
import { onPath } from "../environment";
import { listen } from "../net";
import type { Authority } from "../pki";
import { startProxy } from "../proxy";
import type { Aws } from ".";

/** The stand-ins over TLS, under whatever name the client asks for. */
export function startTlsFront(aws: Aws, authority: Authority) {
  const contexts = new Map<string, ReturnType<typeof createSecureContext>>();
  const server = createServer(
    {
      SNICallback(host, done) {
        if (!contexts.has(host)) contexts.set(host, createSecureContext(authority.issue([host])));
        done(null, contexts.get(host));
      },
    },
    aws.handle,
  );
  return listen(server);
}

/**
 * `aws eks get-token` signs for `AWS_ENDPOINT_URL_STS`, and EKS refuses such a token. Without that variable its
 * `--role-arn` would call the real STS. So a wrapper in `bin` drops the variable for that one command, and gives the
 * real CLI a proxy behind which the public STS names are the stand-in.
 */
export async function wrapAwsCli(bin: string, tlsPort: number, authority: Authority) {
  const proxy = await startProxy((host) => (/^sts\..*amazonaws\.com(\.cn)?$/.test(host) ? tlsPort : undefined));
  const real = onPath("aws");
  if (!real) throw new Error("The AWS CLI is not on PATH. Run this through scripts/with-tools.");
  const script = `#!/bin/sh
case " $* " in *" get-token "*)
  unset AWS_ENDPOINT_URL_STS NO_PROXY no_proxy https_proxy
  export HTTPS_PROXY='${proxy.url}' AWS_CA_BUNDLE='${authority.certFile}'
esac
exec '${real}' "$@"
`;
  writeFileSync(join(bin, "aws"), script, { mode: 0o755 });
  return proxy;
}
