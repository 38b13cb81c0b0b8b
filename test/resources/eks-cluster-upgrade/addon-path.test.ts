import assert from "node:assert/strict";
import { test } from "node:test";
import { type AddonGoal, addonPath } from "../../../provider/resources/eks-cluster-upgrade/addon-path";
import { compareVersions } from "../../../provider/resources/eks-cluster-upgrade/versions";
import { addon } from "./support/inventory";

const releases = {
  "v1.17.0": "1.31",
  "v1.18.0": "1.31* 1.32",
  "v1.19.9": "1.32",
  "v1.19.10": "1.32",
  "v1.20.0": "1.32*",
  "v1.21.0": "1.32 1.34",
};

function path(name: string, from: string, goal: Partial<AddonGoal> = {}): string[] {
  const whole = { kubernetes: "1.32", followDefault: true, pin: undefined, isLast: true, ...goal };
  const found = addonPath(addon(name, from, releases), from, whole);
  if ("problem" in found) throw new Error(found.problem);
  return [...found.versions];
}

test("versions are compared as numbers", () => {
  assert.ok(compareVersions("v1.2.3-eksbuild.10", "v1.2.3-eksbuild.9") > 0);
  assert.ok(compareVersions("1.9", "1.30") < 0);
});

test("an add-on goes to the default, and never down to it", () => {
  assert.deepEqual(path("coredns", "v1.18.0"), ["v1.20.0"]);
  assert.deepEqual(path("coredns", "v1.21.0"), []);
});

test("when not following the default, only an incompatible add-on moves", () => {
  assert.deepEqual(path("coredns", "v1.18.0", { followDefault: false }), []);
  assert.deepEqual(path("coredns", "v1.17.0", { followDefault: false }), ["v1.20.0"]);
});

test("the VPC CNI and the Pod Identity Agent take the newest release of each minor on the way", () => {
  for (const name of ["vpc-cni", "eks-pod-identity-agent"]) {
    assert.deepEqual(path(name, "v1.17.0"), ["v1.18.0", "v1.19.10", "v1.20.0"]);
  }
  assert.throws(() => path("vpc-cni", "v1.18.0", { kubernetes: "1.34" }), /one minor version at a time/);
});

test("a pin is reached at the last version, and is a ceiling before it", () => {
  assert.deepEqual(path("coredns", "v1.18.0", { pin: "v1.21.0" }), ["v1.21.0"]);
  assert.deepEqual(path("coredns", "v1.18.0", { pin: "v1.21.0", isLast: false }), ["v1.20.0"]);
  assert.deepEqual(path("coredns", "v1.18.0", { pin: "v1.19.9", isLast: false }), []);
  assert.deepEqual(path("coredns", "v1.19.10", { pin: "v1.19.9" }), []);
});

test("with no way up, it says what to do", () => {
  assert.throws(() => path("coredns", "v1.18.0", { pin: "v1.22.0" }), /Pin one of: .*v1.21.0/);
  assert.throws(() => path("coredns", "v1.17.0", { pin: "v1.17.0" }), /Raise the pin/);
  assert.throws(() => path("coredns", "v1.21.0", { kubernetes: "1.33" }), /Choose a lower target/);
});
