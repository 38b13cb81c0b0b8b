import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, it } from "node:test";
import { stringify } from "yaml";
import { systemClock } from "../../../provider/core/clock";
import { KubeClient } from "../../../provider/kubernetes/client";
import { selectContext } from "../../../provider/kubernetes/kubeconfig/context";
import { KubeconfigEndpoint } from "../../../provider/kubernetes/kubeconfig/endpoint";
import { type Sandbox, startSandbox } from "../../sandbox";
import { PASSWORD, startServers } from "./support/servers";

let sandbox: Sandbox;
let servers: Awaited<ReturnType<typeof startServers>>;
/** The admin's token, and a service account's, which is a JWT. */
let token: string;
let jwt: string;
let env: Record<string, string>;

before(async () => {
  sandbox = await startSandbox();
  const { admin, adminKubeconfig } = sandbox.kubernetes;
  token = JSON.parse(adminKubeconfig).users[0].user.token;
  const accounts = "/api/v1/namespaces/default/serviceaccounts";
  await admin.request("POST", accounts, { metadata: { name: "robot" } });
  jwt = (await admin.request("POST", `${accounts}/robot/token`, { spec: {} })).body.status.token;
  servers = await startServers(sandbox, token, jwt);
  env = { SSL_CERT_FILE: servers.system.certFile, HTTPS_PROXY: sandbox.proxy.url };
  sandbox.applyEnv(env);
});
after(() => Promise.all([servers.stop(), sandbox.stop()]));

const CA = "certificate-authority-data";
const V1 = "client.authentication.k8s.io/v1";

function config(cluster: object = {}, user: object = { token }) {
  const { url, ca } = sandbox.kubernetes;
  return stringify({
    apiVersion: "v1",
    kind: "Config",
    clusters: [{ name: "c", cluster: { server: url, [CA]: btoa(ca), ...cluster } }],
    users: [{ name: "u", user }],
    contexts: [{ name: "main", context: { cluster: "c", user: "u", namespace: "team" } }],
    "current-context": "main",
  });
}
const as = (user: object) => config({}, user);
let files = 0;
function file(text: string) {
  const path = join(sandbox.directory, `file-${files++}`);
  writeFileSync(path, text);
  return path;
}
/** Only the proxies know this name. */
const hidden = (url = sandbox.kubernetes.url) => url.replace("127.0.0.1", "main.eks.test");
const kubeconfigAs = (url: string, password = PASSWORD) => url.replace("//", `//me:${encodeURIComponent(password)}@`);
const viaGateway = (ca: string, more = {}) => ({ server: servers.gateway, [CA]: btoa(ca), ...more });
const client = () => sandbox.kubernetes.clientCertificate;
const certificate = () => ({ "client-certificate-data": btoa(client().cert), "client-key-data": btoa(client().key) });
const credential = (status: object = { token }, apiVersion = V1) => ({ apiVersion, kind: "ExecCredential", status });
const printing = (output: string, script = 'cat "$0"', more = {}) => ({
  exec: { apiVersion: V1, interactiveMode: "Never", command: "sh", args: ["-c", script, file(output)], ...more },
});
const plugin = (status?: object, script?: string, more?: object) =>
  printing(JSON.stringify(credential(status)), script, more);
const EXPIRED = `e30.${Buffer.from('{"exp":1}').toString("base64url")}.e30`;
function oidc(more: object) {
  const issuer = { "idp-issuer-url": servers.issuer, "idp-certificate-authority": servers.root.certFile };
  const login = { "client-id": "header", "client-secret": PASSWORD, "id-token": EXPIRED };
  return as({ "auth-provider": { name: "oidc", config: { ...issuer, ...login, ...more } } });
}

const byKubectl = (kubeconfig: string) => sandbox.kubectl(["auth", "whoami", "-o", "json"], { as: kubeconfig, env });

async function byProduct(kubeconfig: string) {
  const selected = selectContext(kubeconfig, undefined);
  if ("message" in selected) throw new Error(selected.message);
  const body = { apiVersion: "authentication.k8s.io/v1", kind: "SelfSubjectReview" };
  const path = "/apis/authentication.k8s.io/v1/selfsubjectreviews";
  const kube = new KubeClient(new KubeconfigEndpoint(selected, systemClock), systemClock);
  return (await kube.request<any>({ method: "POST", path, body })).status.userInfo;
}

const CONNECTS: Record<string, () => string> = {
  "a CA in base64 with line breaks": () => config({ [CA]: btoa(sandbox.kubernetes.ca).replace(/.{64}/g, "$&\n") }),
  "a CA file": () => config({ [CA]: undefined, "certificate-authority": file(sandbox.kubernetes.ca) }),
  "a bundle of CAs": () => config({ [CA]: btoa(`# ours\n${servers.root.cert}${sandbox.kubernetes.ca}`) }),
  "a root CA above an intermediate": () => config(viaGateway(servers.root.cert)),
  "an intermediate CA": () => config(viaGateway(servers.intermediate.cert)),
  "the server's own certificate as its CA": () => config(viaGateway(servers.leaf.cert)),
  "a CA of the operating system": () => config({ server: servers.publicGateway, [CA]: undefined }),
  "insecure-skip-tls-verify": () => config({ [CA]: undefined, "insecure-skip-tls-verify": true }),
  "YAML 1.1's yes": () => config({ [CA]: undefined, "insecure-skip-tls-verify": true }).replace("true", "yes"),
  "tls-server-name": () => {
    const server = servers.gateway.replace("127.0.0.1", "localhost");
    return config(viaGateway(servers.root.cert, { server, "tls-server-name": "api.eks.test" }));
  },
  "an address as tls-server-name": () => config({ server: hidden(), "tls-server-name": "127.0.0.2" }),
  "a path in the server": () =>
    config(viaGateway(servers.root.cert, { server: `${servers.gateway}/k8s/clusters/c-1/` })),
  "plain HTTP, which gets no credentials": () => config({ server: servers.plain }),
  "a server without a scheme": () => config({ server: servers.plain.replace("http://", ""), [CA]: undefined }, {}),
  HTTPS_PROXY: () => config({ server: hidden() }),
  "an http:// proxy-url with a login": () => config({ server: hidden(), "proxy-url": kubeconfigAs(sandbox.proxy.url) }),
  "an http:// proxy-url for plain HTTP": () =>
    config({ server: hidden(servers.plain), "proxy-url": sandbox.proxy.url }),
  "an https:// proxy-url": () =>
    config(viaGateway(servers.root.cert, { server: hidden(servers.gateway), "proxy-url": servers.httpsProxy })),
  "a socks5:// proxy-url": () => config({ server: hidden(), "proxy-url": servers.socks }),
  "a socks5:// proxy-url with a login": () => config({ "proxy-url": kubeconfigAs(servers.socksWithLogin) }),
  "fields that change nothing": () =>
    config({ "disable-compression": true, "proxy-url": "", extensions: [{ name: "a", extension: {} }], unknown: 1 }),
  "a second YAML document": () => `---\n${config()}---\nother: 1\n`,

  "tokenFile before token": () => as({ token, tokenFile: file(`${jwt}\n`) }),
  "token, while tokenFile is missing": () => as({ token, tokenFile: join(sandbox.directory, "absent") }),
  "a client certificate": () => as(certificate()),
  "a client certificate in files": () =>
    as({ "client-certificate": client().certFile, "client-key": client().keyFile }),
  "a client certificate and a token": () => as({ ...certificate(), token }),
  "username and password": () => config(viaGateway(servers.root.cert), { username: "me", password: PASSWORD }),
  impersonation: () => {
    const extra = { "example.test/Scope (1)": ["a, b", "c"] };
    return as({ token, as: "zoë 山田", "as-uid": "7", "as-groups": ["one, two", "three"], "as-user-extra": extra });
  },
  "an OIDC id-token": () => oidc({ "id-token": jwt }),
  "an OIDC refresh-token": () => oidc({ "refresh-token": "refresh-1" }),
  "an OIDC issuer that wants the client in the form": () => oidc({ "refresh-token": "refresh-1", "client-id": "form" }),

  "a plugin's token": () => as(plugin({ token: jwt, expirationTimestamp: "2099-01-01T00:00:00Z" })),
  "a plugin's token that says it has expired": () => as(plugin({ token, expirationTimestamp: "2001-01-01T00:00:00Z" })),
  "a plugin's certificate": () => as(plugin({ clientCertificateData: client().cert, clientKeyData: client().key })),
  "a v1beta1 plugin that prints YAML": () =>
    as(
      printing(stringify(credential({ token }, `${V1}beta1`)), undefined, {
        apiVersion: `${V1}beta1`,
        interactiveMode: null,
      }),
    ),
  "a plugin's env": () =>
    as(plugin({ token }, 'test "$A" = "b c" && cat "$0"', { env: [{ name: "A", value: "b c" }] })),
  "a plugin that reads its input": () => as(plugin({ token }, 'cat - "$0"', { interactiveMode: "IfAvailable" })),
  "a token before a plugin": () => as({ token: jwt, ...plugin({ token }, "exit 1") }),
  "a certificate before a plugin": () => as({ ...certificate(), ...plugin({ token }, "exit 1") }),
};

const FAILS: Record<string, [() => string, RegExp]> = {
  "another CA": [() => config({ [CA]: btoa(servers.root.cert) }), /TLS to 127.0.0.1: .*certificate/],
  "another intermediate of the same root": [() => config(viaGateway(servers.root.intermediate().cert)), /TLS to/],
  "no CA": [() => config({ [CA]: undefined }), /TLS to/],
  "the system's CA where the kubeconfig names another": [() => config({ server: servers.publicGateway }), /TLS to/],
  "a CA that is not PEM": [() => config({ [CA]: btoa("nonsense") }), /"certificate-authority-data" is not PEM/],
  "a wrong tls-server-name": [() => config({ "tls-server-name": "other.test" }), /does not match/],
  "an untrusted https:// proxy": [
    () => config({ "proxy-url": servers.httpsProxy }),
    /through the proxy: .*certificate/,
  ],
  "a socks4:// proxy-url": [
    () => config({ "proxy-url": kubeconfigAs("socks4://127.0.0.1:1") }),
    /"proxy-url" that is not/,
  ],
  "a wrong SOCKS login": [
    () => config({ "proxy-url": kubeconfigAs(servers.socksWithLogin, "no") }),
    /Authentication failed/,
  ],
  "a certificate without a key": [() => as({ "client-certificate": client().certFile }), /no "client-key"/],
  "another certificate's key": [
    () => as({ ...certificate(), "client-key-data": btoa(servers.leaf.key) }),
    /cannot be used/,
  ],
  "as-uid without as": [() => as({ token, "as-uid": "7" }), /"as-uid" without "as"/],
  "a line break in as-groups": [() => as({ token, as: "a", "as-groups": ["b\nc"] }), /"as-groups" with a line break/],
  "an unknown auth provider": [() => as({ "auth-provider": { name: "openstack" } }), /"auth-provider" "openstack"/],
  "an expired id-token": [() => oidc({}), /has no "refresh-token"/],
  "a revoked refresh-token": [() => oidc({ "refresh-token": "revoked" }), /invalid_grant/],
  "a plugin that is not installed": [
    () => as(plugin({}, "", { command: "no-such-plugin", installHint: "Install it first." })),
    /"no-such-plugin" is missing. Install it first/,
  ],
  "a plugin that needs a terminal": [
    () => as(plugin({ token }, 'read code && cat "$0"', { interactiveMode: "Always" })),
    /"interactiveMode: Always" is not supported/,
  ],
  "a plugin's certificate without its key": [() => as(plugin({ clientCertificateData: client().cert })), /not both/],
};

describe("this package and kubectl", { concurrency: 4 }, () => {
  for (const [name, kubeconfig] of Object.entries(CONNECTS)) {
    it(`are the same user with ${name}`, async () => {
      const text = kubeconfig();
      const { code, stdout, output } = await byKubectl(text);
      assert.equal(code, 0, `kubectl: ${output}`);
      assert.deepEqual(await byProduct(text), JSON.parse(stdout).status.userInfo);
    });
  }

  for (const [name, [kubeconfig, expected]] of Object.entries(FAILS)) {
    it(`both fail with ${name}`, async () => {
      const text = kubeconfig();
      assert.notEqual((await byKubectl(text)).code, 0);
      await assert.rejects(byProduct(text), ({ message }: Error) => {
        assert.match(message, expected);
        for (const secret of [token, PASSWORD, encodeURIComponent(PASSWORD)]) assert.ok(!message.includes(secret));
        return true;
      });
    });
  }

  for (const provideClusterInfo of [true, false]) {
    it(`tell a plugin the same with provideClusterInfo: ${provideClusterInfo}`, async () => {
      const told = file("");
      const text = config(
        {
          [CA]: undefined,
          "certificate-authority": file(sandbox.kubernetes.ca),
          "tls-server-name": "localhost",
          "proxy-url": servers.socks,
          "disable-compression": true,
          extensions: [{ name: "client.authentication.k8s.io/exec", extension: { audience: "ours" } }],
        },
        plugin({ token }, `printf %s "$KUBERNETES_EXEC_INFO" > '${told}'; cat "$0"`, { provideClusterInfo }),
      );
      await byKubectl(text);
      const expected = JSON.parse(readFileSync(told, "utf8"));
      writeFileSync(told, "");
      await byProduct(text);
      assert.deepEqual(JSON.parse(readFileSync(told, "utf8")), expected);
    });
  }
});
