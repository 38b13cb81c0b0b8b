import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { SYNOPSES } from "../../provider/cli/overview";
import { GCE_PROJECT, type Sandbox, startSandbox } from "../sandbox";
import { commandLine, MAIN } from "./support/command-line";

const ESCAPE = "\x1b";

let sandbox: Sandbox;
let cli: ReturnType<typeof commandLine>;
before(async () => {
  sandbox = await startSandbox({ kubernetes: false });
  cli = commandLine(sandbox);
});
after(() => sandbox.stop());

test("every command's help shows an example", async () => {
  const { stdout } = await cli.exits(0, "--help");
  for (const name of Object.keys(SYNOPSES)) {
    assert.ok(stdout.includes(`\n  ${name} `), name);
    assert.match(
      (await cli.exits(0, `${name} --help`)).stdout,
      new RegExp(`^Example: eks-converge ${name} .*--json`, "ms"),
    );
  }
});

test("bad usage exits with 2, in the words of the command line", async () => {
  const cases: [string, RegExp][] = [
    ["", /Usage:/],
    ["wiat", /"wiat" is not a command/],
    ["destroy -f all.yaml --dry-run=yes", /--dry-run must be true or false/],
    ["upgrade --stall-timeout soon", /CLUSTER is required\n--to is required\n--stall-timeout /],
  ];
  for (const [line, message] of cases) {
    const { stdout, output } = await cli.exits(2, line);
    assert.equal(stdout, "");
    assert.match(output, message);
  }
});

test("wait prints plain lines of progress, and only its result on stdout", async () => {
  const cluster = sandbox.aws.eks.add("new", { status: "CREATING" });
  const waiting = cli.start("wait new --no-check-endpoint --json");
  await waiting.waitForOutput(/CREATING.*\n/);
  cluster.status = "ACTIVE";
  const { code, stdout, output } = await waiting.exited;
  assert.equal(code, 0, output);
  assert.equal(JSON.parse(stdout).clusterName, "new");
  assert.ok(!output.includes(ESCAPE) && !output.includes("\r"));
});

test("SIGINT stops wait-stack cleanly, and running again resumes", async () => {
  const stack = sandbox.aws.cloudFormation.add("network", { outputs: { Vpc: "vpc-1" } });
  const waiting = cli.start("wait-stack network --json");
  await waiting.waitForOutput(/CREATE_IN_PROGRESS/);
  waiting.process.kill("SIGINT");
  const { code, stdout, output } = await waiting.exited;
  assert.deepEqual({ code, stdout }, { code: 1, stdout: "" }, output);
  assert.match(output, /"network": interrupted while waiting.*IN_PROGRESS\.\n.*running again resumes it\.\n$/);
  stack.enter("CREATE_COMPLETE");
  assert.match((await cli.exits(0, "wait-stack network")).stdout, /status: CREATE_COMPLETE\noutputs:\n {2}Vpc: vpc-1/);
});

test("a terminal gets a status line that is redrawn, and colour unless NO_COLOR is set", async () => {
  sandbox.aws.cloudFormation.add("review", { status: "REVIEW_IN_PROGRESS" });
  const onTerminal = async (NO_COLOR: string) => {
    const command = [process.execPath, MAIN, "wait-stack", "review", "--stall-timeout", "1s"];
    const args = ["-c", "import pty, sys; pty.spawn(sys.argv[1:])", ...command];
    return (await sandbox.run("python3", args, { env: { TERM: "xterm", NO_COLOR } })).stdout.replaceAll(ESCAPE, "^");
  };
  const [coloured, plain] = await Promise.all([onTerminal(""), onTerminal("1")]);
  assert.match(coloured, /^\r\^\[Kwaiting for the stack[^\n]*\r\^\[K\^\[31merror:\^\[0m /);
  assert.match(plain, /^\r\^\[Kwaiting for the stack[^\n]*\r\^\[Kerror: /);
});

test("upgrade moves a cluster up, and refuses to move it down", async () => {
  const { eks } = sandbox.aws;
  eks.add("old", eks.at("1.31", [], []));
  eks.updates.take(0);
  assert.match((await cli.exits(0, "upgrade old --to 1.32 --no-check-endpoint --dry-run")).stdout, /1\.31 to 1\.32/);
  assert.deepEqual(eks.updates.inWords(), []);
  assert.equal((await cli.json(0, "upgrade old --to 1.32 --no-check-endpoint")).version, "1.32");
  const { code, output } = await cli.start("upgrade old --to 1.30 --no-check-endpoint").exited;
  assert.notEqual(code, 0);
  assert.match(output, /1\.30/);
  assert.deepEqual(eks.updates.inWords(), ["control plane 1.32"]);
});

test("disks frees one VM's names for an autoscaler, and exits with 3 while one is held", async () => {
  const { gce } = sandbox;
  const [leftover, neighbour] = [gce.add("worker-1-disk1"), gce.add("worker-10-disk1")];
  const held = gce.add("worker-2-disk1", { users: [gce.link("zones/us-central1-a/instances/holder")] });
  const orphan = gce.add("worker-2-disk2");
  const disks = (vm: string) => `disks --cloud gcp --project ${GCE_PROJECT} --names ${vm}-disk*`;

  assert.match((await cli.exits(3, `${disks("worker-1")} --action fail`)).output, /worker-1-disk1/);
  assert.equal((await cli.json(3, `${disks("worker-1")} --action fail --dry-run`)).refused, true);
  const { changes } = await cli.json(0, `${disks("worker-1")} --action delete --dry-run`);
  assert.match(changes.join("\n"), /delete disk .*worker-1-disk1/);
  assert.ok(gce.has(leftover));
  const { deleted } = await cli.json(0, `${disks("worker-1")} --action delete --require-free`);
  assert.deepEqual(
    deleted.map(({ id }: { id: string }) => id),
    [leftover.id],
  );
  assert.match((await cli.exits(3, `${disks("worker-2")} --action delete --require-free`)).output, /holder/);
  assert.deepEqual(
    [leftover, neighbour, held, orphan].map((disk) => gce.has(disk)),
    [false, true, true, true],
  );
});
