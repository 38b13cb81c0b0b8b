import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { ACCOUNT } from "../../sandbox";
import { AWS_AUTH } from "../../sandbox/kubernetes/client";
import { arn } from "./support/in-memory";
import { API, mapping, NODE, useSandbox } from "./support/setup";

const setUp = useSandbox();

const MODES = [{ authenticationMode: "CONFIG_MAP" }, API] as const;

for (const mode of MODES) {
  describe(`in ${mode.authenticationMode} mode`, () => {
    test("two resources with one owner keep each other's access, and warn", async () => {
      const { driver, inputs, team, caller, groupsOf } = await setUp(mode);
      const [first, second] = [driver(), driver()];
      const roles = (...arns: string[]) => inputs({ roleMappings: arns.map((roleArn) => ({ roleArn })) });
      const shared = arn("shared");
      await first.up(roles(team.arn, shared));
      await second.up(roles(caller.arn, shared));
      assert.match(second.warnings.join(), /same owner, "test", claims role .*team-/);
      await first.up(roles(team.arn, shared));
      assert.match(first.warnings.join(), /same owner, "test", claims .*role [^ ]*caller-/);
      assert.equal((await second.preview(roles(caller.arn, shared))).changed, false);
      await second.destroy();
      assert.deepEqual(await Promise.all([team.arn, shared, caller.arn].map(groupsOf)), [[], [], undefined]);
      await first.destroy();
      assert.deepEqual(await Promise.all([team.arn, shared].map(groupsOf)), [undefined, undefined]);
    });

    test("a lost state's claims are released by takeOverFrom, but never by a destroy that has it stored", async () => {
      const { driver, inputs, team, caller, groupsOf } = await setUp(mode);
      await driver().up(inputs(mapping(caller.arn)));
      const [old, successor] = [driver(), driver()];
      const wanted = inputs({ ...mapping(team.arn), takeOverFrom: ["test"] });
      await old.up(wanted);
      assert.deepEqual(await groupsOf(caller.arn), []);
      await old.up(wanted);
      await successor.up(wanted);
      await old.destroy();
      assert.deepEqual([await groupsOf(caller.arn), await groupsOf(team.arn)], [undefined, []]);
    });

    for (const next of ["destroy", "drop", "up, then destroy", "change"]) {
      test(`once the record of owners is lost, an entry that another owner shared outlives: ${next}`, async () => {
        const { driver, inputs, admin, cluster, team, groupsOf } = await setUp(mode);
        const wanted = inputs(mapping(team.arn, "g"));
        const first = driver({ owner: "a" });
        await first.up(wanted);
        await driver({ owner: "b" }).up(wanted);
        for (const entry of cluster.accessEntries) entry.tags = {};
        await admin.request("PATCH", AWS_AUTH, { metadata: { annotations: null } });

        if (next === "change") {
          await assert.rejects(first.up(inputs(mapping(team.arn, "other"))), /has a different .*entry.*adopt: true/s);
        } else {
          if (next.startsWith("up")) {
            await first.up(wanted);
            assert.match(first.warnings.join(), /^The record of who owns role .*team-.* has been lost.*adopt: true/);
          }
          await (next === "drop" ? first.up(inputs()) : first.destroy());
          assert.match(first.warnings.join("\n"), /^role .*team-.* keeps its access.*nothing records[^\n]*$/);
        }
        assert.deepEqual(await groupsOf(team.arn), ["g"]);

        await first.up({ ...wanted, adopt: true });
        await first.destroy();
        assert.equal(await groupsOf(team.arn), undefined);
      });
    }

    test("an account's root is mapped and removed like a user, and a secret field is masked", async () => {
      const { driver, inputs, groupsOf } = await setUp(mode);
      const root = `arn:aws:iam::${ACCOUNT}:root`;
      const access = driver({ secretPaths: [["userMappings", 0, "username"]] });
      const wanted = inputs({ userMappings: [{ userArn: root, username: "hush", groups: ["g"] }] });
      assert.deepEqual((await access.preview(wanted)).changes, [`+ user ${root}`]);
      await access.up(wanted);
      assert.deepEqual(await groupsOf(root), ["g"]);
      await access.destroy();
      assert.deepEqual([access.announced, await groupsOf(root)], [[`- user ${root}`], undefined]);
    });

    test("a node role in use is kept by preview, apply and destroy alike, and the rest are listed", async () => {
      const { driver, inputs, cluster, addNode, groupsOf } = await setUp(mode);
      const [karpenter, own, auto, idle] = ["karpenter", "own", "auto", "idle"].map(arn) as [
        string,
        string,
        string,
        string,
      ];
      const access = driver();
      await access.up(inputs({ nodeRoles: [karpenter, own, auto, idle].map((roleArn) => ({ roleArn })) }));
      cluster.computeConfig = { enabled: true, nodeRoleArn: auto };
      await addNode(karpenter, { "karpenter.sh/nodepool": "default" });
      await addNode(own);
      await addNode(undefined, { "eks.amazonaws.com/nodegroup": "web" });

      const actions = ({ details }: { details: readonly { action: string }[] }) =>
        details.map(({ action }) => action).sort();
      assert.deepEqual(actions(await access.preview(inputs())), ["leave", "leave", "leave", "remove"]);
      const { warnings } = access;
      for (const user of ["Karpenter Node", "self-managed Node", "Auto Mode uses"])
        assert.ok(warnings.join().includes(user), user);
      const { changes } = await access.previewDestroy();
      await access.destroy();
      assert.deepEqual([access.announced, access.warnings], [changes, warnings]);
      assert.match(changes.join("\n"), /^- role .*idle/m);
      assert.deepEqual(await Promise.all([karpenter, own, auto, idle].map(groupsOf)), [NODE, NODE, NODE, undefined]);
    });

    test("a Node whose role cannot be told keeps every node role, and the plan says so", async () => {
      const { driver, inputs, team, addNode, groupsOf } = await setUp(mode);
      const access = driver();
      await access.up(inputs({ nodeRoles: [{ roleArn: team.arn, type: "hybrid" }], adopt: true }));
      await addNode(undefined, { "karpenter.sh/nodepool": "default" });
      await access.destroy();
      assert.match(access.warnings.join(), /nodes may be using it, which cannot be told .*Karpenter Node/);
      assert.deepEqual(await groupsOf(team.arn), NODE);
    });
  });
}
