import type { Resource } from "../core/legacy";
import { parseArguments } from "../core/validate";
import type { Values } from "../core/values";
import { awsAuthMapping } from "../resources/aws-auth-mapping";
import { accessAddition } from "../resources/aws-auth-mapping/addition";
import { accessRemoval, type Removal } from "../resources/aws-auth-mapping/removal";
import { type Args, LISTS, type Outputs } from "../resources/aws-auth-mapping/schema";
import { withFlagAdvice, withFlags } from "./auth-advice";
import { LOGIN_FIELDS, MAPPING_FIELDS, mappingInputs, PRINCIPAL_FIELDS, withFlagNamesInErrors } from "./auth-flags";
import { splitByPrincipal } from "./auth-owners";
import { type Command, UsageError } from "./command";
import { dryRunResult, type PrintedPlan, planOf } from "./plans";
import { applyOnce } from "./stateless";
import type { Terminal } from "./terminal";

const operand = "clusterName";
const NOT_FOR_REMOVE: readonly string[] = [...LISTS, "onConflict"];
const FOR_REMOVE: Readonly<Record<string, string>> = {
  adopt: "Also remove an entry that auth add did not make.",
  backend: "Where to remove it. `auto` is everywhere that the cluster's mode uses.",
  takeOverFrom: "With --adopt, owners whose claims on the principal go too.",
};

export const addCommand: Command = {
  operand,
  fields: [...PRINCIPAL_FIELDS, ...LOGIN_FIELDS, ...MAPPING_FIELDS],
  async run(values, terminal) {
    const { mappings, list } = await mappingsOf(values);
    const added: (Omit<Outputs, "clusterName"> & { owner: unknown })[] = [];
    for (const inputs of mappings) {
      const outputs = await withFlagNamesInErrors(mappings.length === 1 ? list : undefined, () =>
        applyWithFlags(accessAddition, terminal, inputs),
      );
      const { backend, principals } = outputs as Outputs;
      added.push({ backend, principals, owner: inputs.owner });
    }
    const lines = added.flatMap(({ backend, principals, owner }) =>
      principals.map((principal) => `${principal} may log in, through ${backend}. Owner: ${owner}`),
    );
    const backends = [...new Set(added.map(({ backend }) => backend))];
    const json = {
      clusterName: values.clusterName,
      backend: backends.length === 1 ? backends[0] : "both",
      principals: added.flatMap(({ principals }) => principals),
      owners: added.map(({ owner }) => owner),
    };
    return { json, text: lines.join("\n") };
  },
  async dryRun(values, terminal) {
    const { mappings, list } = await mappingsOf(values);
    const planning = mappings.map((inputs) => planWithFlags(accessAddition, terminal, inputs));
    return dryRunResult(
      await withFlagNamesInErrors(mappings.length === 1 ? list : undefined, () => Promise.all(planning)),
    );
  },
};

export const removeCommand: Command = {
  operand,
  fields: [
    ...PRINCIPAL_FIELDS,
    ...MAPPING_FIELDS.filter(({ name }) => !NOT_FOR_REMOVE.includes(name)).map((field) => ({
      ...field,
      description: FOR_REMOVE[field.name] ?? field.description,
    })),
  ],
  async run(values, terminal) {
    const [inputs = {}] = (await mappingsOf(values)).mappings;
    const removal = (await applyWithFlags(accessRemoval, terminal, inputs)) as Removal;
    const { principal, removedFrom } = removal;
    const outcome = removedFrom.length > 0 ? `was removed from ${removedFrom.join(" and ")}` : "has no entry to remove";
    return { json: removal, text: `${principal} ${outcome}.` };
  },
  async dryRun(values, terminal) {
    const [inputs = {}] = (await mappingsOf(values)).mappings;
    return dryRunResult([await planRemoval(terminal, inputs)]);
  },
};

function applyWithFlags(resource: Resource, terminal: Terminal, inputs: Values): Promise<Values> {
  return withFlagAdvice(terminal.hostFor(), (host) => applyOnce(resource, host, inputs));
}

async function planWithFlags(resource: Resource, terminal: Terminal, inputs: Values): Promise<PrintedPlan> {
  const plan = await withFlagAdvice(terminal.hostFor(), (host) => planOf(resource, host, inputs, "present"));
  return { ...plan, changes: plan.changes.map(withFlags), refusals: plan.refusals.map(withFlags) };
}

/** A removal that leaves access behind makes its changes and then fails, so its dry run shows both. */
async function planRemoval(terminal: Terminal, inputs: Values): Promise<PrintedPlan> {
  let laterRefusal: string | undefined;
  const watched: typeof accessRemoval = {
    ...accessRemoval,
    plan(live, goal, intent) {
      const plan = accessRemoval.plan(live, goal, intent);
      laterRefusal = plan.laterRefusal;
      return plan;
    },
  };
  const plan = await planWithFlags(watched, terminal, inputs);
  if (laterRefusal === undefined) return plan;
  const changes = [...plan.changes, `! then refused: ${laterRefusal.split("\n")[0]}`];
  return { ...plan, changes, refused: true, refusals: [laterRefusal], failed: true };
}

/** Validates everything before anything is written. A named owner declares all its principals at once. */
async function mappingsOf(values: Values): Promise<{ mappings: Values[]; list: string | undefined }> {
  const { inputs, list } = mappingInputs(values);
  const args = (await withFlagNamesInErrors(list, () => parseArguments(awsAuthMapping, inputs, []))) as Args;
  const each = splitByPrincipal(args);
  if (each.length === 0) throw new UsageError("name a principal with --role-arn, --user-arn or --account");
  return { mappings: args.owner === undefined ? each : [inputs], list };
}
