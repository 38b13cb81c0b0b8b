import assert from "node:assert/strict";
import { globSync, readFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { test } from "node:test";
import { readJson, tool } from "../package/support/builds";
import { REPOSITORY } from "../sandbox";

const EXAMPLES = join(REPOSITORY, "examples");
const COMPILER = join(REPOSITORY, "node_modules/@typescript/native/bin", "tsc");
const find = (pattern: string) =>
  globSync(pattern, { cwd: EXAMPLES, exclude: (name) => name.endsWith("node_modules") }).map((file) =>
    join(EXAMPLES, file),
  );

test("every example type-checks against the built package", async () => {
  const checked = (await tool(EXAMPLES, COMPILER, "--listFiles")).split("\n");
  const programs = find("**/index.ts");
  assert.ok(programs.length > 0);
  for (const program of programs) assert.ok(checked.includes(program), program);
});

test("every example declares what it imports, and takes the library from the file that npm pack writes", () => {
  const { name, version } = readJson(REPOSITORY, "package.json");
  const manifests = find("**/package.json");
  assert.ok(manifests.length > 0);
  for (const manifest of manifests) {
    const { dependencies, peerDependencies } = readJson(manifest);
    const source = readFileSync(join(dirname(manifest), "index.ts"), "utf8");
    const imported = [...source.matchAll(/ from "((?:@[\w-]+\/)?[\w-]+)/g)].map((match) => match[1]!);
    if (source.includes(`"${name}/components"`)) imported.push("@pulumi/aws", "@pulumi/kubernetes");
    for (const each of imported) assert.ok(each in { ...dependencies, ...peerDependencies }, `${manifest}: ${each}`);
    if (!dependencies[name]) continue;
    const tarball = resolve(dirname(manifest), dependencies[name].replace("file:", ""));
    assert.equal(tarball, join(REPOSITORY, `${name}-${version}.tgz`), manifest);
  }
});

test("actionlint finds nothing in the workflow", async () => {
  assert.equal(await tool(EXAMPLES, "actionlint", "existing-cluster/.github/workflows/pulumi.yml"), "");
});
