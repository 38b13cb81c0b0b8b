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

/** Released versions have written these. Never change them: a new format needs a new version. */
const GOLDEN = {
  "eks-converge/owner/169444a41c91d3e1": "v1 0123456789abcdef fd027cb5ae24b22e acme/a=0024b=0020c",
  "eks-converge/origin/0":
    "eyJ2ZXJzaW9uIjoxLCJlbnRyeSI6Im1hZGUiLCJwb2xpY2llcyI6eyJhcm46YXdzOmVrczo6YXdzOmNsdXN0ZXItYWNjZXNzLXBvbGljeS9BbWF6b25FS1NWaWV3UG9saWN5IjpudWxsfX0=.",
};

test("version 1 of the tags is written and read", () => {
  const [create] = decideGrant(undefined, grant, request).actions;
  assert.deepEqual(create?.to === "create" && create.tags, GOLDEN);
  assert.deepEqual(ownersIn(GOLDEN), [{ ...claim, key: Object.keys(GOLDEN)[0], content: "fd027cb5ae24b22e" }]);
  assert.deepEqual(originIn(GOLDEN), { version: 1, entry: "made", policies: { [VIEW]: null } });
});

test("added fields are borne, and a new version is refused", () => {
  assert.equal(ownersIn({ "eks-converge/owner/x": "v1 i c name more" })[0]?.owner, "name");
  assert.throws(() => ownersIn({ "eks-converge/owner/x": "v2 i c name" }), /newer eks-converge/);
  assert.throws(() => originIn({ "eks-converge/origin/0": `${btoa('{"version":2}')}.` }), /newer eks-converge/);
});

test("a long origin spans tags, and a shorter one ignores what it left", () => {
  const short = originIn(GOLDEN)!;
  const long = { ...short, adopted: Array.from({ length: 40 }, (_, at) => VIEW + at) };
  assert.deepEqual(originIn(originTags(long)), long);
  assert.deepEqual(originIn({ ...originTags(long), ...originTags(short) }), short);
});

test("an entry with no room for tags is refused", () => {
  const tags = Object.fromEntries(Array.from({ length: 49 }, (_, at) => [`theirs-${at}`, ""]));
  const entry = { ...grant, username: arn("dev"), arn: "", tags, changedAt: 0 };
  assert.match(decideGrant(entry, grant, request).conflict ?? "", /EKS allows 50 tags/);
});
