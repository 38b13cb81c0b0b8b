import assert from "node:assert/strict";
import { test } from "node:test";
import { applyCommand } from "../../provider/cli/files";
import { parseFlags } from "../../provider/cli/flags";
import { disksCommand, upgradeCommand } from "../../provider/cli/shortcuts";

const disks = (line: string) => parseFlags(line.split(" "), disksCommand());
const upgrade = (line: string) => parseFlags(line.split(" "), upgradeCommand());

test("flags take the types of their arguments", () => {
  assert.deepEqual(disks('--zones a,b --zones c --tags a=1 --tags b= --no-snapshot --max-deletes 0 --names ["a,b"]'), {
    zones: ["a", "b", "c"],
    tags: { a: "1", b: "" },
    snapshot: false,
    maxDeletes: 0,
    names: ["a,b"],
  });
  assert.deepEqual(upgrade("main --to 1.30 --addons coredns=v1 --node-groups all"), {
    clusterName: "main",
    version: "1.30",
    addons: { coredns: "v1" },
    nodeGroups: "all",
  });
  for (const role of ["arn:x", '{"roleArn":"arn:x"}', '[{"roleArn":"arn:x"}]']) {
    assert.deepEqual(upgrade(`--assume-roles ${role}`), { assumeRoles: [{ roleArn: "arn:x" }] });
  }
  for (const words of [["-f", "x"], ["-f=x"], ["--file=x"]])
    assert.deepEqual(parseFlags(words, applyCommand), { file: "x" });
});

test("what could be misread is refused", () => {
  const cases: [string, RegExp][] = [
    ["--no-snapshot=false", /takes no value/],
    ["--snapshot false", /the word after --snapshot is not expected/],
    ["--tags a=1,b=2", /takes one KEY=VALUE/],
    ["--tags a=1 --tags a=2", /takes one KEY=VALUE/],
    ["--exclude a,b", /has a comma/],
    ["--names --require-free", /--names needs a value/],
    ["--action report --action delete", /more than once/],
    ["--nmaes a", /--nmaes is not a known flag/],
  ];
  for (const [line, message] of cases) assert.throws(() => disks(line), message);
});

test("a flag that is broken, or split by the shell, is not quoted", () => {
  for (const line of ['main --assume-roles {"externalId":hunter2}', "main --profile a hunter2"]) {
    assert.throws(() => upgrade(line), /^Error: .*--(assume-roles|profile)(?!.*hunt)/);
  }
});
