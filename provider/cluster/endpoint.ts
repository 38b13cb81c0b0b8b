import { createSecureContext } from "node:tls";
import type { Aws } from "../aws/connection";
import type { Cluster } from "../aws/eks";
import type { Caller } from "../aws/session";
import { type EksToken, signEksToken } from "../aws/token";
import { forbiddenAdvice, type KnownCaller, unauthorizedAdvice } from "../causes/access";
import { connectionAdvice } from "../causes/connection";
import { SECOND } from "../core/duration";
import { SharedRead } from "../core/shared-read";
import { KubeClient } from "../kubernetes/client";
import type { Endpoint } from "../kubernetes/transport";
import { clusterProxyFor, parseProxy } from "../network/proxy";

/**
 * A 401 is the only sign that credentials without a known expiry have expired. Most 401s have another cause, so the
 * credentials are renewed at most this often.
 */
const RENEWAL_INTERVAL = 5 * SECOND;

/** The cluster's API server, logged in to as the run's AWS identity. Resources of one process share it. */
export function eksEndpoint(aws: Aws, cluster: Cluster): Endpoint {
  const { session } = aws;
  const { clock } = aws.run.runtime;
  return aws.shared(["endpoint", cluster.name, cluster.endpoint, cluster.certificateAuthority], (): Endpoint => {
    const server = new URL(cluster.endpoint);
    const tls = { secureContext: createSecureContext({ ca: Buffer.from(cluster.certificateAuthority, "base64") }) };
    const tokens = new SharedRead<EksToken & { readonly login: Caller }>(clock);
    const proxy = clusterProxyFor(server);
    const caller: KnownCaller = {
      cluster: { name: cluster.name, region: aws.region, account: aws.account },
      mode: cluster.authenticationMode,
      callerArn: aws.callerArn,
      assumesRole: session.identity.assumeRoles.length > 0,
      ignoredProfile: aws.ignoredProfile,
    };
    let expiresAt = 0;
    let renewedAt = -Infinity;
    return {
      server,
      proxy,
      eksContext: { name: cluster.name, identity: session.identity, arn: cluster.arn },
      advise(layer, code) {
        if (layer === "login") return unauthorizedAdvice(caller);
        if (layer === "RBAC") return forbiddenAdvice(caller);
        // The proxy's address may hold a password, so only its host is named.
        return connectionAdvice(layer, code, cluster, parseProxy(proxy, server)?.host);
      },
      async logIn() {
        const { token, login } = await tokens.get(clock.now() < expiresAt ? Infinity : 0, async () => {
          const current = await session.login();
          const signed = await signEksToken(session, current, cluster.name, clock.now());
          expiresAt = signed.expiresAt;
          return { ...signed, login: current };
        });
        const refused = (): void => {
          // The API server caches a token's refusal, so a mapping that was added since works only with a new token.
          expiresAt = 0;
          if (clock.now() - renewedAt < RENEWAL_INTERVAL) return;
          renewedAt = clock.now();
          session.distrust(login);
        };
        // It also caches a token's user and groups, so a mapping that has changed since applies only to a new token.
        const forbidden = (): void => {
          expiresAt = 0;
        };
        return { headers: { authorization: `Bearer ${token}` }, tls, refused, forbidden };
      },
    };
  });
}

export function eksClient(aws: Aws, cluster: Cluster): KubeClient {
  const key = ["client", cluster.name, cluster.endpoint, cluster.certificateAuthority];
  return aws.shared(key, () => new KubeClient(eksEndpoint(aws, cluster), aws.run.runtime.clock));
}
