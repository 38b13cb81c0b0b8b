import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { listen, readBody } from "../net";
import { startProxy } from "../proxy";
import type { Gce } from ".";

const CLOUD_PLATFORM = "https://www.googleapis.com/auth/cloud-platform";

/**
 * Google's token exchange and service account impersonation. A token spells out who it is and how it got there, as in
 * `ci>sweeper@project#2`. `pathPrefix` starts the names of the files that it writes.
 */
export async function startGoogleLogins(gce: Gce, pathPrefix: string) {
  /** Service accounts that nobody may impersonate. */
  const refused = new Set<string>();
  const tooNarrow = new Set<string>();
  let serial = 0;
  const issue = (name: string) => {
    const token = `${name}#${++serial}`;
    gce.tokens.add(token);
    return token;
  };

  const server = createServer(async (request, response) => {
    const body = await readBody(request);
    const reply = (status: number, json: object) =>
      void response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(json));
    const refuse = (code: number, message: string) => reply(code, { error: { code, message } });
    if (request.url === "/token") {
      const form = new URLSearchParams(body);
      const token = issue(String(form.get("subject_token")));
      if (form.get("scope") !== CLOUD_PLATFORM) tooNarrow.add(token);
      return reply(200, { access_token: token, expires_in: 3600 });
    }
    const path = /^\/v1\/projects\/-\/serviceAccounts\/(.+):generateAccessToken$/;
    const target = path.exec(decodeURIComponent(request.url!))?.[1];
    const caller = request.headers.authorization?.replace("Bearer ", "") ?? "";
    if (!target) return refuse(404, "Not found");
    if (!gce.tokens.has(caller)) return refuse(401, "Request had invalid authentication credentials.");
    if (tooNarrow.has(caller)) return refuse(403, "Request had insufficient authentication scopes.");
    if (refused.has(target)) return refuse(403, "Permission 'iam.serviceAccounts.getAccessToken' denied");
    const hops = (JSON.parse(body).delegates as string[]).map((name) => name.split("projects/-/serviceAccounts/")[1]);
    const expireTime = new Date(gce.now() + 3_600_000).toISOString();
    reply(200, { accessToken: issue([caller.split("#")[0], ...hops, target].join(">")), expireTime });
  });
  const { port, stop } = await listen(server);
  const url = `http://127.0.0.1:${port}`;
  // Should the library ever ask another host, this proxy refuses it.
  const proxy = await startProxy();

  return {
    refused,
    env: { CLOUDSDK_API_ENDPOINT_OVERRIDES_IAMCREDENTIALS: url, HTTPS_PROXY: proxy.url, NO_PROXY: "127.0.0.1" },
    /** A workload identity configuration, the one kind of key whose token server can be chosen. */
    key(name: string): string {
      const file = `${pathPrefix}.${name}`;
      writeFileSync(file, name);
      return JSON.stringify({
        type: "external_account",
        audience: "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/pool/providers/ci",
        subject_token_type: "urn:ietf:params:oauth:token-type:jwt",
        token_url: `${url}/token`,
        credential_source: { file },
      });
    },
    stop: () => Promise.all([stop(), proxy.stop()]),
  };
}
