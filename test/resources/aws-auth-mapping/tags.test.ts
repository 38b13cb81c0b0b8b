import assert from "node:assert/strict";
import { test } from "node:test";
import { entryGrantsOf } from "../../../provider/resources/aws-auth-mapping/access-entries/access";
import { decideGrant } from "../../../provider/resources/aws-auth-mapping/access-entries/grant";
import { originIn, originTags, ownersIn } from "../../../provider/resources/aws-auth-mapping/access-entries/tags";
import { args } from "../../../provider/resources/aws-auth-mapping/schema";
import { arn } from "./helpers";

const VIEW = "arn:aws:eks::aws:cluster-access-policy/AmazonEKSViewPolicy";
const claim = { owner: "acme/a$b c", instance: "0123456789abcdef" };
const roleMappings = [
  { roleArn: arn("dev"), groups: ["b", "a"], policies: [{ policyArn: VIEW, namespaces: ["web"] }] },
];
const declared = args.parse({ clusterName: "main", roleMappings });
const grant = entryGrantsOf(declared, []).get(arn("dev"))!;
const request = { ...declared, claim, releasing: false };

test("added fields are borne", () => {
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
  const entry = { ...grant, username: arn("dev"), arn: "", tags, changedAt: 0 };
  assert.match(decideGrant(entry, grant, request).conflict ?? "", /EKS allows 50 tags/);
});
