import assert from "node:assert/strict";
import { test } from "node:test";
import { diffEntries } from "../../../provider/resources/aws-auth-mapping/access-entries/diff";
import { originIn, originTags, ownersIn } from "../../../provider/resources/aws-auth-mapping/access-entries/tags";
import { requestOf } from "../../../provider/resources/aws-auth-mapping/request";
import { args } from "../../../provider/resources/aws-auth-mapping/schema";
import { arn } from "./support/in-memory";

const VIEW = "arn:aws:eks::aws:cluster-access-policy/AmazonEKSViewPolicy";

test("added fields are ignored", () => {
  assert.equal(ownersIn({ "eks-converge/owner/x": "v1 i c name more" })[0]?.owner, "name");
});

test("a long origin spans tags, and a shorter one ignores what it left", () => {
  const short = { version: 1 as const, entry: "made" as const, policies: { [VIEW]: null } };
  const long = { ...short, adopted: Array.from({ length: 40 }, (_, at) => VIEW + at) };
  assert.deepEqual(originIn(originTags(long)), long);
  assert.deepEqual(originIn({ ...originTags(long), ...originTags(short) }), short);
});

test("an entry with no room for tags is refused", () => {
  const tags = Object.fromEntries(Array.from({ length: 49 }, (_, at) => [`theirs-${at}`, ""]));
  const principalArn = arn("dev");
  const entry = { principalArn, type: "STANDARD", username: principalArn, groups: [], policies: {}, arn: "", tags };
  const read = new Map([[principalArn, { ...entry, createdAt: 0, changedAt: 0 }]]);
  const declared = args.parse({ clusterName: "main", roleMappings: [{ roleArn: principalArn }] });
  const request = requestOf(
    { args: declared, claim: { owner: "a", instance: "1" }, finished: [] } as never,
    "present",
    "API",
  );
  const { decisions } = diffEntries({ listed: [principalArn], read }, request, new Map());
  assert.match(decisions[0]?.conflict ?? "", /EKS allows 50 tags/);
});
