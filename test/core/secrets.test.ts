import assert from "node:assert/strict";
import { describe, it } from "node:test";
import * as fc from "fast-check";
import { Secrets } from "../../provider/core/secrets";
import { toOutputs } from "../../provider/pulumi/stored";
import { kubernetesPatch } from "../../provider/resources/kubernetes-patch";
import { orphanDiskGuard } from "../../provider/resources/orphan-disk-guard";
import { assertHidden, awkwardSecret } from "../support/secrets";

const hiding = (...values: unknown[]) => new Secrets({ values }, [["values"]]);
const hex = (character: string, digits: number) => character.codePointAt(0)!.toString(16).padStart(digits, "0");
const goJson = (text: string) => JSON.stringify(text).replace(/[&<>\u2028\u2029]/g, (each) => `\\u${hex(each, 4)}`);
/** Go's `%+q`, which escapes all that `%q` does and more. */
const goQuote = (text: string) =>
  JSON.stringify(text)
    .replace(/\\u00([01]\w)/g, "\\x$1")
    .replace(/[^\0-~]/gu, (each) => (each.length > 1 ? `\\U${hex(each, 8)}` : `\\u${hex(each, 4)}`));

const ENCODINGS: Record<string, (text: string) => string> = {
  "as it is": (text) => text,
  "in Go's JSON": goJson,
  "under %q": goQuote,
  "in JSON under %q": (text) => goQuote(goJson(text)),
  "in JSON three times": (text) => goJson(goJson(goJson(text))),
  "in a URL": encodeURIComponent,
  "in YAML quotes": (text) => `'${text.replaceAll("'", "''").replaceAll("\n", "\n\n    ")}'`,
  "in upper case": (text) => text.replace(/[a-z]/g, (letter) => letter.toUpperCase()),
};

describe("redaction", () => {
  const check = (property: Parameters<typeof fc.assert>[0]) => fc.assert(property, { seed: 12, numRuns: 80 });

  for (const [name, encode] of Object.entries(ENCODINGS)) {
    it(`hides a secret ${name}, and keeps the words around it`, () => {
      check(
        fc.property(awkwardSecret, (secret) => {
          const shown = hiding(secret).redact(`Invalid value: ${encode(secret)} was refused`);
          assertHidden(secret, shown);
          assert.match(shown, /^Invalid value: .*\[secret\].* was refused$/s);
        }),
      );
    });
  }

  it("hides what is left of a secret that was cut at either end or both, before or after it was escaped", () => {
    const encoding = fc.constantFrom(ENCODINGS["as it is"]!, goJson, goQuote);
    check(
      fc.property(awkwardSecret, fc.nat(), fc.nat(), encoding, (secret, from, length, encode) => {
        const cut = (text: string) =>
          [...text]
            .slice(from % text.length)
            .slice(0, length % text.length)
            .join("");
        for (const left of [encode(cut(secret)), cut(encode(secret))]) {
          assertHidden(secret, hiding(secret).redact(`exited with 1: ${left}`));
        }
      }),
    );
  });

  it("hides each line of a secret, however short", () => {
    const secrets = hiding("user: bob\n  pin=x7\n}\nswordfish\n");
    assert.equal(secrets.redact("line 2: pin=x7; then swordfish }"), "line 2: [secret]; then [secret] }");
  });

  it("hides base64 that holds a secret at any offset, and what a secret's own base64 stands for", () => {
    const base64 = (text: string) => Buffer.from(text).toString("base64");
    check(
      fc.property(awkwardSecret, fc.constantFrom("", "a", "ab", "user:"), (secret, prefix) => {
        assert.equal(hiding(secret).redact(`data "${base64(prefix + secret)}"`), 'data "[secret]"');
        assertHidden(secret, hiding(base64(secret)).redact(`read ${goJson(secret)}`));
      }),
    );
    assert.equal(hiding("pw1").redact("data: cHcx"), "data: [secret]");
  });

  it("hides a URL's password by itself, and a long number", () => {
    const secrets = hiding("postgres://app:hunter@db/x?ssl=1&pool=5", 482913, 3);
    assert.equal(
      secrets.redact("bad password hunter, pin 482913, try 3"),
      "bad password [secret], pin [secret], try 3",
    );
  });

  it("leaves a common word alone in prose, and hides it as a value", () => {
    const secrets = hiding("a", "admin", "true", "1", "arn:aws:iam::111122223333:role/ci/cluster");
    const prose =
      "a change would take away the admin access of cluster-admin to the cluster (1/3 ready). " +
      "Set allowLockout: true, or EKS_CONVERGE_DELETE_UNREACHABLE=true. See arn:aws:iam::111122223333:role/cluster-ops";
    assert.equal(secrets.redact(prose), prose);
    assert.equal(
      secrets.redact('Invalid value: "admin", "true", user=a, assumed-role/cluster/ann, name: admin'),
      'Invalid value: "[secret]", "[secret]", user=[secret], assumed-role/[secret]/ann, name: [secret]',
    );
    assert.equal(secrets.redact("admin"), "[secret]");
    assert.ok(secrets.appearIn({ steps: ["made admin of it"] }));
  });

  it("leaves alone the words and names that a secret only shares", () => {
    const secrets = hiding(
      "postgres://app:x9Yz@db.us-east-1.example/deployments",
      "sun",
      "arn:aws:iam::111122223333:role/t-1",
    );
    const text = "Deployment postgres: in us-east-1 on Sunday, for arn:aws:iam::111122223333:role/t-10";
    assert.equal(secrets.redact(text), text);
    assert.ok(!secrets.appearIn(text));
  });

  it("changes nothing when it is run on its own result", () => {
    const secrets = hiding("secret", "s3cr3t-value");
    assert.equal(secrets.redact(secrets.redact("got s3cr3t-value")), "got [secret]");
  });

  it("copes with thousands of secrets, and with one of a megabyte", () => {
    const arn = (n: number) => `arn:aws:iam::111122223333:role/r${n}x`;
    const huge = Array.from({ length: 100_000 }, (_, n) => `${(n * 7919).toString(36)}=Q&`).join("#");
    const secrets = hiding(huge, ...Array.from({ length: 5000 }, (_, n) => arn(2 * n)));
    for (let n = 0; n < 10_000; n++) assert.equal(secrets.redact(`+ ${arn(n)}`), `+ ${n % 2 ? arn(n) : "[secret]"}`);
    assert.equal(secrets.redact(`saw ${huge.slice(400_000, 400_300)}`), "saw [secret]");
  });
});

describe("what counts as secret", () => {
  const spec = { containers: [{ name: "shop", env: [{ name: "DB_PASSWORD", value: "hunter2" }] }] };
  const patch = { metadata: { labels: { app: "store" } }, spec };
  const inputs = { kubeconfig: "current-context: staging-east", target: { name: "store" }, patch, triggers: "hunter2" };
  const message = "store/shop in staging-east: DB_PASSWORD hunter2";

  it("is not the whole text of a credential", () => {
    assert.equal(new Secrets(inputs, [["kubeconfig"]], kubernetesPatch.args).redact(message), message);
  });

  it("is every value of a document but its names, where nothing is marked", () => {
    const secrets = new Secrets(inputs, [], kubernetesPatch.args, true);
    assert.equal(secrets.redact(message), "store/shop in staging-east: DB_PASSWORD [secret]");
    assert.ok(!secrets.covers("patch"));
  });
});

it("a secret map's keys are as secret as its values, and a secret region is encrypted where it is pinned", () => {
  const inputs = { cloud: "aws", region: "ap-hidden-7", tags: { "customer-x9": "yes" } };
  const secretPaths = [["tags"], ["region"]];
  assert.equal(new Secrets(inputs, secretPaths, orphanDiskGuard.args).redact("tag customer-x9"), "tag [secret]");
  assert.equal(new Secrets(inputs, [], orphanDiskGuard.args).redact("tag customer-x9"), "tag customer-x9");
  const pin = { account: "111122223333", region: inputs.region };
  const state = { stateVersion: 1, inputs, secretPaths, owner: "me", pin } as const;
  const stored = toOutputs({ state, kind: "OrphanDiskGuard", urn: "urn" });
  assert.doesNotMatch(
    JSON.stringify(stored, (_, value) => (isRpcSecret(value) ? "" : value)),
    /hidden|customer/,
  );
});

const isRpcSecret = (value: any) => value?.["4dabf18193072939515e22adb298388d"] !== undefined;
