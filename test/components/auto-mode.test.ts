import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import * as pulumi from "@pulumi/pulumi";
import { autoModeSettings } from "../../components/auto-mode";
import type { ClusterContext } from "../../components/context";
import { readJson, tool } from "../package/support/builds";
import { REPOSITORY } from "../sandbox";
import { temporaryDirectory } from "../sandbox/processes";

// An argument that waited for the Output would be unknown whenever that is, and the plugin then replaces the cluster.
test("arguments that need no completion pass through as they are, even if Auto Mode comes from an Output", () => {
  const enabled = pulumi.output(true);
  const clusterArgs = {
    bootstrapSelfManagedAddons: false,
    computeConfig: { enabled, nodePools: ["system"], nodeRoleArn: "arn:aws:iam::111122223333:role/nodes" },
    kubernetesNetworkConfig: { ipFamily: "ipv6", elasticLoadBalancing: { enabled } },
    storageConfig: { blockStorage: { enabled } },
  };
  const settings = autoModeSettings({ args: { clusterArgs } } as unknown as ClusterContext).clusterArgs;
  const changed = Object.entries(clusterArgs).filter(([name, value]) => Reflect.get(settings, name) !== value);
  assert.deepEqual(
    changed.map(([name]) => name),
    [],
  );
});

// Before 6.13, Terraform's AWS provider replaces a cluster that loses its Auto Mode node role, as one does when Auto Mode
// is turned off. @pulumi/aws 7.7 is built on an earlier one, and 7.10 on 6.15 or later.
test("npm rejects the package beside an AWS provider that would replace a cluster to turn Auto Mode off", async (t) => {
  const { path, remove } = temporaryDirectory();
  t.after(remove);
  const write = (folder: string, manifest: object) => {
    mkdirSync(join(path, folder), { recursive: true });
    writeFileSync(join(path, folder, "package.json"), JSON.stringify(manifest));
  };
  const { name, version, peerDependencies, peerDependenciesMeta } = readJson(REPOSITORY, "package.json");
  write(".", { dependencies: { [name]: version, "@pulumi/aws": "^7.0.0" } });
  write(`node_modules/${name}`, { name, version, peerDependencies, peerDependenciesMeta });
  const checkWith = (release: string) => {
    write("node_modules/@pulumi/aws", { name: "@pulumi/aws", version: release });
    return tool(path, "npm", "ls", "@pulumi/aws", "--offline");
  };
  await assert.rejects(checkWith("7.7.0"), /invalid: @pulumi\/aws@7\.7\.0/);
  assert.match(await checkWith("7.10.0"), /@pulumi\/aws@7\.10\.0/);
});
