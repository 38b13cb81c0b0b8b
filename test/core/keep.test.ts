import assert from "node:assert/strict";
import { test } from "node:test";
import { isExcluded, isNearMiss } from "../../provider/core/keep";
import { GuardPolicy } from "../../provider/guard/policy";

const ARN =
  "arn:aws:elasticloadbalancing:us-west-2:111122223333:loadbalancer/app/k8s-prod-shop-a1fdae47f1/5b9e1595d4a679c0";
const DNS = "k8s-prod-shop-a1fdae47f1-1234567.us-west-2.elb.amazonaws.com";
const BALANCER = [ARN, "k8s-prod-shop-a1fdae47f1", DNS, "prod/shop", ""];

test("an exclusion holds in any case, with stray spaces, and in each form that tools print", () => {
  for (const entry of [
    "K8S-Prod-Shop-A1FDAE47F1",
    " k8s-prod-shop-a1fdae47f1\n",
    "K8S-PROD-*",
    ARN.toUpperCase(),
    "app/k8s-prod-shop-a1fdae47f1/5b9e1595d4a679c0",
    `dualstack.${DNS}.`,
    `https://${DNS}/`,
    "Prod/Shop",
  ]) {
    assert.ok(isExcluded(["other", entry], BALANCER), entry);
  }
  assert.ok(isExcluded(["arn:aws:ec2:us-west-2:111122223333:security-group/SG-0123"], ["sg-0123"]));
  assert.ok(!isExcluded(["k8s-prod-shop", "production/shop", " ", "other/"], BALANCER));
});

test("a near miss is a wrong namespace, a part of the name, or a typing error", () => {
  for (const entry of [
    "production/shop",
    "k8s-prod-shop",
    "k8s_prod_shop_a1fdae47f1",
    "k8s-prod-shpo-a1fdae47f1",
    "k8s-prod-shop-a1fdae47f2",
    "k8s-*-shoop-*",
    "prod-*",
    "load balancer k8s-prod-shop-a1fdae47f1, other",
    ARN.replace("5b9e1595d4a679c0", "0123456789abcdef"),
  ]) {
    assert.ok(
      BALANCER.some((name) => isNearMiss(entry, name)),
      entry,
    );
  }
  for (const entry of ["prod/billing", "k8s-prod-billing-*", "loadbalancer", "sg-0123456789abcdef0", "x", "*z*"]) {
    assert.ok(!BALANCER.some((name) => isNearMiss(entry, name)), entry);
  }
  assert.ok(isNearMiss("db", "orders-db-0"));
  assert.ok(isNearMiss("vol-0123456789abcdef1", "vol-0123456789abcdef0"));
  assert.ok(!isNearMiss("worker-1-disk1", "worker-2-disk10"));
  assert.ok(!isNearMiss("data1", "data2"));
});

test("an entry that matches nothing warns, and is refused only if it resembles what would be deleted", () => {
  const policy = new GuardPolicy("leftover", ({ id }) => `Service ${id}`);
  const [shop, blog] = [{ id: "prod/shop" }, { id: "prod/blog" }];
  const exclude = ["PROD/blog", "staging/blog", "production/shop"];
  const args = { action: "delete" as const, sweepOn: [], maxDeletes: 1, exclude };
  const { refusals, warnings } = policy.checkExclusions(args, "present", ({ id }) => [id], [shop, blog], [shop]);
  assert.deepEqual(warnings, ['The exclusion "staging/blog" matches nothing.']);
  assert.equal(refusals.length, 1);
  assert.match(refusals[0]!.message, /"production\/shop" matches nothing but resembles Service prod\/shop/);
});

test("an entry with the wrong namespace is refused, although something else has just its name", () => {
  const policy = new GuardPolicy("leftover", ({ id }) => id);
  const [shop, group] = [{ id: "prod/shop" }, { id: "shop" }];
  const check = (entry: string, orphans: { id: string }[]) => {
    const args = { action: "delete" as const, sweepOn: [], maxDeletes: 1, exclude: [entry] };
    return policy.checkExclusions(args, "absent", ({ id }) => [id], [group, ...orphans], orphans);
  };
  assert.match(check("production/shop", [shop]).refusals[0]?.message ?? "", /resembles prod\/shop/);
  assert.deepEqual(check("us-central1-a/shop", [{ id: "blog" }]), { refusals: [], warnings: [] });
});
