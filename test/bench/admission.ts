import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { SECOND } from "../../provider/core/duration";
import { admissionReady } from "../../provider/resources/admission-ready";
import { send } from "../permissions/support/rbac";
import { type Sandbox, startSandbox } from "../sandbox";
import type { AuditedRequest } from "../sandbox/kubernetes/audit";
import { type LateOperator, operatorSchedule, startLateOperator } from "../sandbox/kubernetes/late-operator";
import { Driver } from "../support/driver";
import { until } from "../support/until";
import { type Figure, percentile } from "./report";

/** A smaller number is only for trying the benchmark out. */
const SCHEDULES = Number(process.env.ADMISSION_SCHEDULES ?? 24);
const FAILING_OPEN = Math.ceil(SCHEDULES / 8);
/** This process also plays the balancers and the webhooks, so more at once would slow the probes down. */
const AT_ONCE = 2;

/** One wait's end: its seconds after the operator was healthy, and whether a Widget made just then was admitted and mutated. */
interface Release {
  late: number;
  worked: boolean;
}

/** Installs the operator with the real Helm, and resolves when `--wait` does. */
async function helmInstall(sandbox: Sandbox, operator: LateOperator): Promise<void> {
  const { name, manifests } = operator;
  const chart = join(sandbox.directory, name);
  mkdirSync(join(chart, "templates"), { recursive: true });
  writeFileSync(join(chart, "Chart.yaml"), `apiVersion: v2\nname: ${name}\nversion: 1.0.0\n`);
  writeFileSync(join(chart, "templates/all.yaml"), manifests.map((each) => JSON.stringify(each)).join("\n---\n"));
  writeFileSync(`${chart}.kubeconfig`, sandbox.kubernetes.adminKubeconfig, { mode: 0o600 });
  const homes = {
    HELM_CACHE_HOME: `${chart}.cache`,
    HELM_CONFIG_HOME: `${chart}.config`,
    HELM_DATA_HOME: `${chart}.data`,
  };
  const args = ["install", name, chart, "--namespace", name, "--wait"];
  const { code, output } = await sandbox.run("helm", args, { env: { ...homes, KUBECONFIG: `${chart}.kubeconfig` } });
  if (code !== 0) throw new Error(output);
}

async function kubectlWait(sandbox: Sandbox, { name }: LateOperator): Promise<void> {
  const args = ["wait", "--namespace", name, "--for=condition=Available", `deployment/${name}`, "--timeout=5m"];
  const { code, output } = await sandbox.kubectl(args);
  if (code !== 0) throw new Error(output);
}

/** The three waits, side by side, on one operator. One that fails open gets only `accepts` with `expect`. */
async function race(sandbox: Sandbox, seed: number, failsOpen: boolean) {
  const { kubernetes } = sandbox;
  const name = `operator-${seed}`;
  await send(kubernetes, "POST", "/api/v1/namespaces", { metadata: { name } });
  await sandbox.addCluster(name);
  const operator = await startLateOperator(kubernetes, {
    schedule: operatorSchedule(seed),
    name,
    namespace: name,
    group: `${name}.example.com`,
    failurePolicy: failsOpen ? "Ignore" : "Fail",
  });
  const inputs = {
    clusterName: name,
    accepts: [{ manifest: operator.widget("probe"), expect: { spec: { size: "small" } } }],
    ...(!failsOpen && { rejects: [operator.widget("probe", { replicas: -1 })], webhooks: [name] }),
  };

  const thenCreate = async (widget: string, wait: Promise<unknown>): Promise<Release> => {
    await wait;
    const at = Date.now();
    const { status, body } = await kubernetes.admin.request("POST", operator.widgetsPath, operator.widget(widget));
    await operator.finished;
    return { late: (at - operator.healthyAt) / SECOND, worked: status === 201 && body.spec.size === "small" };
  };
  try {
    const installed = until("Helm has made the Deployment", async () => operator.phase !== "not installed");
    const [helm, kubectl, own] = await Promise.all([
      thenCreate("helm", helmInstall(sandbox, operator)),
      thenCreate(
        "kubectl",
        installed.then(() => kubectlWait(sandbox, operator)),
      ),
      thenCreate(
        "own",
        installed.then(() => new Driver(admissionReady).up(inputs)),
      ),
    ]);
    const { items } = await send(kubernetes, "GET", operator.widgetsPath);
    return {
      name,
      failsOpen,
      helm,
      kubectl,
      own,
      stored: items.filter(({ metadata }: any) => metadata.name === "probe").length,
    };
  } finally {
    await operator.stop();
  }
}

function busiestSecond(requests: AuditedRequest[]): number {
  return Math.max(
    ...requests.map((from) => requests.filter(({ at }) => at >= from.at && at < from.at + SECOND).length),
  );
}

function figuresOf(name: string, releases: Release[], targets: { early?: number; late?: number } = {}): Figure[] {
  const of = `of ${releases.length}`;
  const lateness = releases.map(({ late }) => late);
  const [early, inTime] = [lateness.filter((late) => late < 0), lateness.filter((late) => late >= 0)];
  const failed = releases.filter(({ worked }) => !worked).length;
  const lateFigures = [
    { what: `${name}: late, median`, value: percentile(inTime, 0.5), unit: "s", atMost: targets.late },
    { what: `${name}: late, worst`, value: Math.max(...inTime), unit: "s" },
  ];
  return [
    { what: `${name}: released early, ${of}`, value: early.length, atMost: targets.early },
    { what: `${name}: next create failed or missed the webhook, ${of}`, value: failed, atMost: targets.early },
    ...(early.length > 0 ? [{ what: `${name}: early by, median`, value: -percentile(early, 0.5), unit: "s" }] : []),
    ...(inTime.length > 0 ? lateFigures : []),
  ];
}

/** `AdmissionReady`, Helm and kubectl in real time, on operators whose webhooks come up late behind the real API server. */
export async function measure(): Promise<Figure[]> {
  const sandbox = await startSandbox();
  try {
    sandbox.applyEnv();
    const races: Awaited<ReturnType<typeof race>>[] = [];
    let next = 0;
    const work = async () => {
      for (let seed = next++; seed < SCHEDULES + FAILING_OPEN; seed = next++)
        races.push(await race(sandbox, seed, seed >= SCHEDULES));
    };
    await Promise.all(Array.from({ length: AT_ONCE }, work));

    // The peers and the operator act as the API server's own admin, whom the audit log leaves out.
    const writes = await sandbox.kubernetes.writes();
    const dryRuns = races.map(({ name }) => writes.filter(({ namespace, dryRun }) => dryRun && namespace === name));
    if (dryRuns.some(({ length }) => length === 0)) throw new Error("The audit log lacks a schedule's dry runs");
    const stored = writes.filter(({ dryRun }) => !dryRun).length + races.reduce((sum, each) => sum + each.stored, 0);
    const [closed, open] = [races.filter((each) => !each.failsOpen), races.filter((each) => each.failsOpen)];
    return [
      ...figuresOf(
        "AdmissionReady",
        closed.map(({ own }) => own),
        { early: 0, late: 4 },
      ),
      ...figuresOf(
        "Fails open, with expect",
        open.map(({ own }) => own),
        { early: 0, late: 4 },
      ),
      { what: "AdmissionReady: writes and stored objects", value: stored, atMost: 0 },
      {
        what: "AdmissionReady: dry runs in the busiest second",
        value: Math.max(...dryRuns.map(busiestSecond)),
        atMost: 30,
      },
      ...figuresOf(
        "helm install --wait",
        closed.map(({ helm }) => helm),
      ),
      ...figuresOf(
        "kubectl wait",
        closed.map(({ kubectl }) => kubectl),
      ),
    ];
  } finally {
    await sandbox.stop();
  }
}
