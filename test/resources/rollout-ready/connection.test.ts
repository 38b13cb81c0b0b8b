import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { createServer, request } from "node:https";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";
import { stringify } from "yaml";
import { REPOSITORY, type Sandbox, startSandbox } from "../../sandbox";
import { listen } from "../../sandbox/net";
import { createAuthority } from "../../sandbox/pki";
import { deployment } from "../../support/workloads";
import { eventually, subject } from "./support/subject";

const ROLLED_OUT = { observedGeneration: 1, replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1 };

// There are no controllers here, so a status is what the test says.
describe("RolloutReady's way to the cluster", { concurrency: true }, () => {
  let sandbox: Sandbox;
  let token: string;
  const ready = () => subject(sandbox, deployment("ready"));
  before(async () => {
    sandbox = await startSandbox();
    sandbox.applyEnv();
    token = JSON.parse(sandbox.kubernetes.adminKubeconfig).users[0].user.token;
    await ready().create();
    await ready().setStatus(ROLLED_OUT);
    await sandbox.kubernetes.admin.request("POST", "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", {
      metadata: { name: "certificate" },
      roleRef: { kind: "ClusterRole", name: "cluster-admin" },
      subjects: [{ kind: "User", name: "kubernetes" }],
    });
  });
  after(() => sandbox.stop());

  function config(user: object = { token }, cluster: object = {}) {
    const { url, ca } = sandbox.kubernetes;
    return {
      clusters: [{ name: "c", cluster: { server: url, "certificate-authority-data": btoa(ca), ...cluster } }],
      users: [
        { name: "nobody", user: { token: "not-a-token" } },
        { name: "u", user },
      ],
      contexts: [
        { name: "other", context: { cluster: "c", user: "nobody" } },
        { name: "main", context: { cluster: "c", user: "u" } },
      ],
      "current-context": "main",
    };
  }
  function file(name: string, text: string) {
    writeFileSync(join(sandbox.directory, name), text);
    return join(sandbox.directory, name);
  }
  const credential = (value: string) => JSON.stringify({ kind: "ExecCredential", status: { token: value } });
  const plugin = (script: string, args: string[] = [], env?: object[]) => ({
    exec: { apiVersion: "client.authentication.k8s.io/v1", command: "sh", args: ["-c", script, ...args], env },
  });

  const logins: Record<string, () => unknown> = {
    "an object": () => config(),
    "JSON with a BOM": () => `\uFEFF${JSON.stringify(config(), null, "\t")}`,
    "YAML with CRLF and a BOM": () => `\uFEFF${stringify(config()).replaceAll("\n", "\r\n")}`,
    "YAML with CR alone": () => stringify(config()).replaceAll("\n", "\r"),
    "a token with a line break": () => config({ token: `${token}\n` }),
    "a tokenFile": () => config({ tokenFile: file("token", `${token}\n`) }),
    "an exec plugin": () =>
      config(plugin('test -n "$KUBERNETES_EXEC_INFO" && echo "$OUT"', [], [{ name: "OUT", value: credential(token) }])),
    "a client certificate": () => {
      const { cert, keyFile } = sandbox.kubernetes.clientCertificate;
      return config({ "client-certificate-data": btoa(cert), "client-key": keyFile });
    },
    // Only the proxy knows this name.
    "a proxy-url": () => {
      const server = sandbox.kubernetes.url.replace("127.0.0.1", "main.eks.test");
      return config(undefined, { server, "proxy-url": sandbox.proxy.url });
    },
  };
  for (const [name, kubeconfig] of Object.entries(logins)) {
    test(`logs in with ${name}`, async () => {
      assert.match((await ready().up({ kubeconfig: kubeconfig() })).status, /1 available/);
    });
  }

  test("context chooses among several", async () => {
    const kubeconfig = { ...config(), "current-context": "other" };
    assert.match((await ready().up({ kubeconfig, context: "main" })).status, /1 available/);
    await assert.rejects(ready().up({ kubeconfig, stallTimeout: "1s" }), /HTTP 401/);
  });

  const SECRET = "hunter2-hunter2";
  const mistakes: [RegExp, () => object][] = [
    [/not valid YAML or JSON at line \d/, () => ({ kubeconfig: `users:\n- user: {token: ${SECRET}\n  x: [` })],
    [/is empty/, () => ({ kubeconfig: "# nothing yet\n" })],
    [/non-breaking/, () => ({ kubeconfig: "apiVersion:\u00A0v1\nkind: Config\n" })],
    [/Markdown fence/, () => ({ kubeconfig: `\`\`\`yaml\n${stringify(config())}\`\`\`` })],
    [/not its path/, () => ({ kubeconfig: "~/.kube/config" })],
    [/UTF-16/, () => ({ kubeconfig: Buffer.from(stringify(config()), "utf16le").toString() })],
    [
      /context: is not in the kubeconfig. Choose one of: other, main/,
      () => ({ kubeconfig: config(), context: SECRET }),
    ],
    [/check users\[1\].user.exec.env/, () => ({ kubeconfig: config({ exec: { command: "sh", env: SECRET } }) })],
    [/"as-groups" without "as"/, () => ({ kubeconfig: config({ token, "as-groups": ["b"] }) })],
    [/not one line/, () => ({ kubeconfig: config({ token: `${SECRET}\nmore` }) })],
    [/is missing/, () => ({ kubeconfig: config({ tokenFile: join(sandbox.directory, "absent") }) })],
    [/"tokenFile" file is missing/, () => ({ kubeconfig: config({ tokenFile: SECRET }) })],
    [
      /"client-certificate" file cannot be read/,
      () => ({ kubeconfig: config({ "client-certificate": SECRET.repeat(30) }) }),
    ],
    [
      /plugin "login" is missing.*"args"/,
      () => ({ kubeconfig: config({ exec: { command: `login --key ${SECRET}` } }) }),
    ],
    [
      /login failed: .*refresh/,
      () => ({
        kubeconfig: config({
          "auth-provider": { name: "gcp", config: { "cmd-path": "false", "cmd-args": `--key ${SECRET}` } },
        }),
      }),
    ],
    [/did not print an ExecCredential/, () => ({ kubeconfig: config(plugin(`echo ${SECRET}`)) })],
    [/plugin did not print/, () => ({ kubeconfig: config(plugin("echo {}")) })],
    [/its exec plugin failed/, () => ({ kubeconfig: config(plugin("exit 1")) })],
    [
      /bad \[secret\]/,
      () => ({ kubeconfig: config(plugin('echo bad "$1" >&2; exit 1', ["--client-secret", SECRET])) }),
    ],
    [/no kind Deploymnet in apps\/v1/, () => ({ target: { ...ready().target, kind: "Deploymnet" }, condition: "A" })],
  ];
  for (const [expected, inputs] of mistakes) {
    test(`explains a mistake: ${expected.source}`, () =>
      assert.rejects(ready().up(inputs()), ({ message }: Error) => {
        assert.match(message, expected);
        assert.doesNotMatch(message, new RegExp(`${SECRET}|${token}|a bug`));
        return true;
      }));
  }

  test("a watch survives a drop, both forms of 410 and an expired token", async (t) => {
    const authority = createAuthority(join(sandbox.directory, "front"));
    const { url, ca } = sandbox.kubernetes;
    const seen: string[] = [];
    let accepted = "first-token";
    let next: "old" | "gone" | undefined;
    const server = createServer(authority.issue(["127.0.0.1"]), (incoming, response) => {
      const watching = incoming.url!.includes("watch=true");
      const refuse = (code: number) => {
        seen.push(String(code));
        response.writeHead(code).end(JSON.stringify({ kind: "Status", message: "refused" }));
      };
      if (incoming.headers.authorization !== `Bearer ${accepted}`) return refuse(401);
      const fault = watching ? next : undefined;
      if (watching) next = undefined;
      if (fault === "gone") return refuse(410);
      // The API server itself then sends the 410, as an event.
      const path = fault ? incoming.url!.replace(/resourceVersion=\d+/, "resourceVersion=1") : incoming.url;
      const upstream = request(url + path, { ca, headers: { authorization: `Bearer ${token}` } }, (reply) => {
        response.writeHead(reply.statusCode!).flushHeaders();
        reply.pipe(response);
        seen.push(fault ?? (watching ? "watch" : "read"));
      });
      upstream.on("error", () => response.destroy()).end();
      response.on("close", () => upstream.destroy());
    });
    const front = await listen(server);
    t.after(front.stop);
    const cluster = { server: `https://127.0.0.1:${front.port}`, "certificate-authority-data": btoa(authority.cert) };
    const it = subject(sandbox, deployment("watched"));
    await it.create();
    const user = plugin('cat "$0"', [file("credential", credential(accepted))]);
    const { result } = await it.waiting({ kubeconfig: config(user, cluster) });
    await eventually(() => seen.includes("watch"));
    const afterDrop = async () => {
      seen.length = 0;
      front.disconnect();
      await Promise.race([result, eventually(() => seen.includes("watch"))]);
      return seen;
    };

    assert.deepEqual(await afterDrop().then((all) => all.filter((each) => each !== "read")), ["watch"]);
    next = "old";
    assert.match((await afterDrop()).join(), /old,.*read,.*watch/);
    next = "gone";
    assert.match((await afterDrop()).join(), /410,.*read,.*watch/);
    accepted = "second-token";
    file("credential", credential(accepted));
    assert.match((await afterDrop()).join(), /401,.*watch/);
    front.disconnect();
    await it.setStatus(ROLLED_OUT);
    assert.match((await result).status, /1 available/);
  });

  test("@kubernetes/client-node loads only for an auth provider that kubectl has dropped", async () => {
    await sandbox.addCluster("main");
    const gcp = { "auth-provider": { name: "gcp", config: { "access-token": token } } };
    const script = `
      require("node:module").registerHooks({ resolve(name, context, next) {
        if (name === "@kubernetes/client-node") console.log("loading");
        return next(name, context);
      } });
      const load = (path) => require(${JSON.stringify(join(REPOSITORY, "dist/provider"))} + path);
      const runtime = new (load("/core/runtime").Runtime)(load("/core/clock").systemClock, Math.random);
      const host = { runtime, signal: new AbortController().signal, progress() {}, warn() {} };
      const { rolloutReady } = load("/resources/rollout-ready");
      (async () => {
        for (const way of ${JSON.stringify([{ clusterName: "main" }, { kubeconfig: config() }, { kubeconfig: config(gcp) }])}) {
          const inputs = { ...way, target: ${JSON.stringify(ready().target)} };
          await load("/core/lifecycle").apply(rolloutReady, host, { inputs, secretPaths: [], owner: "test" });
          console.log(Object.keys(way)[0]);
        }
      })();`;
    const { stdout, output } = await sandbox.run(process.execPath, ["-e", script]);
    assert.equal(stdout, "clusterName\nkubeconfig\nloading\nkubeconfig\n", output);
  });

  test("under the engine a kubeconfig that nobody marked is encrypted, and never shown", async () => {
    const project = sandbox.project().write(`
      const { RolloutReady } = require("eks-converge");
      const target = ${JSON.stringify(ready().target)};
      exports.text = new RolloutReady("text", { target, kubeconfig: ${JSON.stringify(stringify(config()))} }).status;
      exports.object = new RolloutReady("object", { target, kubeconfig: ${JSON.stringify(config())} }).status;
    `);
    const { output } = await project.up("--diff");
    const stored = project.resources().filter(({ type }) => type.endsWith(":RolloutReady"));
    assert.deepEqual(
      stored.map(({ inputs }) => typeof inputs.kubeconfig.ciphertext),
      ["string", "string"],
    );
    assert.match((await project.outputs()).object, /1 available/);
    const state = JSON.stringify(project.exportState());
    const again = await project.up("--expect-no-changes", "--refresh", "--diff");
    const all = [output, state, again.output, JSON.stringify(project.exportState())];
    assert.deepEqual(
      all.map((text) => text.includes(token)),
      [false, false, false, false],
    );
  });

  test("a deadline that an earlier ReplicaSet exceeded is not this rollout's failure", async () => {
    const it = subject(sandbox, deployment("rolled-back"));
    await it.create();
    const { spec } = deployment("rolled-back", { image: "bad" });
    await subject(sandbox, { apiVersion: "apps/v1", kind: "ReplicaSet", metadata: { name: "bad" }, spec }).create();
    const message = 'ReplicaSet "bad" has timed out progressing.';
    const conditions = [{ type: "Progressing", status: "False", reason: "ProgressDeadlineExceeded", message }];
    await it.setStatus({ ...ROLLED_OUT, replicas: 2, conditions });
    const { result } = await it.waiting();
    await it.setStatus({ ...ROLLED_OUT, conditions: null });
    assert.match((await result).status, /0 old/);
  });
});
