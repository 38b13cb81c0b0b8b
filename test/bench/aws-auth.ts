import { join } from "node:path";
import { ACCOUNT, REPOSITORY, type Sandbox, startSandbox } from "../sandbox";
import type { Figure } from "./report";
import { tofuWith } from "./tofu";

const WRITERS = 8;
const role = (name: string) => `arn:aws:iam::${ACCOUNT}:role/${name}`;
const FOREIGN = ["nodes-a", "nodes-b", "nodes-c"].map(role);
const OWN = Array.from({ length: WRITERS }, (_, at) => role(`team-${at}`));
const METADATA = { name: "aws-auth", namespace: "kube-system" };

/** A way to add one role. It prepares, and returns the step that applies. */
type Recipe = (sandbox: Sandbox, arn: string) => Promise<() => Promise<unknown>>;

function withKubernetesProvider(merges: boolean): Recipe {
  return async (sandbox, arn) => {
    const entry = `[{ rolearn = "${arn}", username = "team", groups = [] }]`;
    const present = "yamldecode(data.kubernetes_config_map_v1.now.data.mapRoles)";
    const mapRoles = `\${yamlencode(${merges ? `concat(${present}, ${entry})` : entry})}`;
    const tofu = await tofuWith(sandbox, {
      provider: { kubernetes: { config_path: "kubeconfig" } },
      data: { kubernetes_config_map_v1: { now: { metadata: METADATA } } },
      resource: { kubernetes_config_map_v1_data: { own: { metadata: METADATA, force: true, data: { mapRoles } } } },
    });
    tofu.write("kubeconfig", sandbox.kubernetes.adminKubeconfig);
    return () => tofu.stream(["apply"]);
  };
}

const withEksConverge: Recipe = async (sandbox, arn) => async () => {
  const words = ["auth", "add", "main", "--role-arn", arn, "--username", "team"];
  const { code, output } = await sandbox.run(process.execPath, [
    join(REPOSITORY, "dist/provider/cli/main.js"),
    ...words,
  ]);
  if (code !== 0) throw new Error(output);
};

/** Entries lost by writers that each report success: eight at once, beside three entries of someone else's. */
export async function measure(): Promise<Figure[]> {
  const sandbox = await startSandbox();
  const { admin } = sandbox.kubernetes;
  const recipes = {
    "eks-converge": withEksConverge,
    "OpenTofu, forcing mapRoles": withKubernetesProvider(false),
    "OpenTofu, read-merge-write": withKubernetesProvider(true),
  };
  const figures: Figure[] = [];
  try {
    await sandbox.addCluster("main");
    for (const [name, recipe] of Object.entries(recipes)) {
      await admin.setAwsAuth(undefined);
      for (const arn of FOREIGN) await admin.addNodeRole(arn);
      const applies = await Promise.all(OWN.map((arn) => recipe(sandbox, arn)));
      await Promise.all(applies.map((apply) => apply()));
      const { mapRoles = "" } = (await admin.getAwsAuth()) ?? {};
      const lost = (arns: string[]) => arns.filter((arn) => !mapRoles.includes(arn)).length;
      const atMost = recipe === withEksConverge ? 0 : undefined;
      figures.push({ what: `${name}: foreign entries lost, of ${FOREIGN.length}`, value: lost(FOREIGN), atMost });
      figures.push({ what: `${name}: writers' own entries lost, of ${WRITERS}`, value: lost(OWN), atMost });
    }
  } finally {
    await sandbox.stop();
  }
  return figures;
}
