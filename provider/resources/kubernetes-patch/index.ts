import { ClusterAccess, isGone, namesOneCluster, type Seen, usesAws } from "../../cluster/access";
import { fromLegacy } from "../../core/legacy";
import { isBuiltIn, targetInWords, unknownKind } from "../../kubernetes/discovery";
import { converge, release } from "./converge";
import { type Live, read } from "./observe";
import { planPatch } from "./plan";
import { type Args, args, isSecretKind, type Memory, type Outputs, outputs, patchRules } from "./schema";

export const kubernetesPatch = fromLegacy<Args, Outputs, Memory, Seen<Live>>({
  kind: "KubernetesPatch",
  description:
    "Changes some fields of an object that something else owns, with one write, and puts them back on destroy.",
  args,
  rules: [namesOneCluster, ...patchRules],
  outputs,
  replaceOn: ["target", "clusterName"],
  afterFailure: "A patch is written whole or not at all; running again resumes.",
  subject: ({ target }) => `Patch of ${targetInWords(target)}`,
  usesAws,
  secretArguments: ({ target }) => (target && isSecretKind(target as Args["target"]) ? ["patch"] : []),
  outline: () => ["patch the target"],

  async observe(run) {
    if (isSecretKind(run.args.target)) run.secrets.add([run.args.patch.data, run.args.patch.stringData]);
    return (await ClusterAccess.open(run)).look("reading the target", (client) => read(client, run));
  },
  isGone,

  plan({ found }, { args: { target, ifMissing }, prior }) {
    if (found?.refusal) throw found.refusal;
    if (found && !found.location && isBuiltIn(target)) throw unknownKind(target);
    if (!found?.effect) {
      const skipped = found?.location && ifMissing === "skip";
      return { changes: skipped ? [] : [`patch ${targetInWords(target)} once it exists`] };
    }
    const { changes, warnings } = planPatch(found.effect, found.request);
    const appeared = prior?.outputs.applied === false && changes.length === 0;
    return { changes: appeared ? ["= the object now exists, and holds the patch already"] : changes, warnings };
  },

  async apply(run) {
    return converge(await ClusterAccess.open(run), run);
  },

  async destroy(run) {
    const access = await ClusterAccess.open(run);
    await access.unlessGone(`restoring ${targetInWords(run.args.target)}`, (client) => release(client, run));
  },
});
