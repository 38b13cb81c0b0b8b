import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, it } from "node:test";
import { type Sandbox, startSandbox } from "../sandbox";
import type { Result } from "../sandbox/pulumi/command";
import { addIdentities, FIXTURE_DIRECTORY, PROGRAM } from "./support/earlier-stack";

describe("a stack that 26c0ab2 made, previewed by today's code", () => {
  let sandbox: Sandbox;
  let preview: Result;
  let stored: any[];

  before(async () => {
    sandbox = await startSandbox({ kubernetes: false });
    await sandbox.startPlugins();
    addIdentities(sandbox);
    const read = (name: string) =>
      JSON.parse(readFileSync(join(FIXTURE_DIRECTORY, name), "utf8"), (key, value) =>
        key.endsWith("At") && typeof value === "string" && name === "clusters.json" ? new Date(value) : value,
      );
    for (const { name, ...state } of read("clusters.json")) sandbox.aws.eks.add(name, { ...state, creator: null });
    stored = read("stack.json").deployment.resources;
    const project = sandbox.project().write(PROGRAM);
    await project.pulumi("stack", "import", "--file", join(FIXTURE_DIRECTORY, "stack.json"));
    preview = await project.preview("--expect-no-changes");
  });
  after(() => sandbox.stop());

  it("shows no diff", () => {
    const counted = stored.filter(({ urn }) => !/::default(_\w+)?$/.test(urn));
    assert.deepEqual(preview.changes, { same: counted.length }, preview.output);
    assert.doesNotMatch(preview.output, /error|could not|warning/i);
  });
});
