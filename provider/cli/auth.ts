import { addAccess, addition, splitByPrincipal } from "../auth-commands/add";
import { removal, removeAccess } from "../auth-commands/remove";
import { ArgumentError } from "../core/errors";
import { previewTask } from "../core/preview";
import type { Field } from "../core/shape";
import { parseArguments } from "../core/validate";
import { pickBy, type Values } from "../core/values";
import { argument } from "../core/wording";
import { awsAuthMapping } from "../resources/aws-auth-mapping";
import { type Args, args, LISTS, type Outputs } from "../resources/aws-auth-mapping/schema";
import { type Command, flagsOf, textField, UsageError } from "./command";
import { dryRunResult } from "./plans";

const OWNER = "The name that the claims are recorded under. By default each principal has its own, cli:PRINCIPAL.";

const MAPPING_FIELDS = flagsOf({ args }).map((field) =>
  field.name === "owner" ? { ...field, description: OWNER } : field,
);

function itemFields(list: string, ...names: string[]): Field[] {
  const shape = MAPPING_FIELDS.find(({ name }) => name === list)?.shape;
  const fields = shape?.type === "list" && shape.of.type === "object" ? shape.of.fields : [];
  return fields.filter(({ name }) => names.length === 0 || names.includes(name));
}

const PRINCIPAL_FIELDS = [
  ...itemFields("roleMappings", "roleArn"),
  ...itemFields("userMappings", "userArn"),
  textField("account", "An AWS account, whose every principal may log in, as its ARN."),
];

const LOGIN_FIELDS = [
  ...itemFields("roleMappings").filter(({ name }) => name !== "roleArn"),
  ...itemFields("nodeRoles", "type").map((field) => ({
    ...field,
    name: "nodeType",
    description: "Map the role as the role of this kind of node.",
    default: undefined,
  })),
];

/** Turns flags into the mapping's arguments. The principal that the flags name becomes the first item of `list`. */
function mappingInputs(values: Values): { inputs: Values; list?: string } {
  const given = (fields: readonly Field[]): string[] => fields.map(({ name }) => name).filter((name) => name in values);
  const [principals, login] = [given(PRINCIPAL_FIELDS), given(LOGIN_FIELDS)];
  const [principal] = principals;
  if (principals.length > 1) throw new UsageError("give only one of --role-arn, --user-arn and --account");
  const isNode = login.includes("nodeType");
  if (isNode && principal !== "roleArn") throw new UsageError("--node-type needs --role-arn");
  const loginFlag = login.find((name) => name !== "nodeType");
  if (loginFlag && isNode)
    throw new UsageError(`${argument(loginFlag)} cannot be given with --node-type, which decides it`);
  if (loginFlag && (principal ?? "account") === "account") {
    throw new UsageError(`${argument(loginFlag)} needs --role-arn or --user-arn`);
  }
  if (!principal) return { inputs: values };

  const flags = [principal, ...login];
  const inputs = pickBy(values, (_, name) => !flags.includes(name));
  const item = Object.fromEntries(flags.map((name) => [name === "nodeType" ? "type" : name, values[name]]));
  const mappings = principal === "userArn" ? "userMappings" : "roleMappings";
  const list = isNode ? "nodeRoles" : principal === "account" ? "accounts" : mappings;
  return { inputs: { ...inputs, [list]: [values.account ?? item].concat(inputs[list] ?? []) }, list };
}

/** Runs `work`, and rewrites errors about the first item of `list` to name the flags that it came from. */
async function withFlagNamesInErrors<T>(list: string | undefined, work: () => T | Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    if (!list || !(error instanceof ArgumentError)) throw error;
    const whole = list === "accounts" ? "account" : list === "userMappings" ? "userArn" : "roleArn";
    const renamed = (path: string): string =>
      path === `${list}[0]` ? whole : path.replace(`${list}[0].`, "").replace(/^type$/, "nodeType");
    throw new ArgumentError(error.problems.map(({ path, message }) => ({ path: renamed(path), message })));
  }
}

const operand = "clusterName";
const NOT_FOR_REMOVE: readonly string[] = [...LISTS, "onConflict", "exclusive"];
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
      const add = (): Promise<Outputs> => addAccess(terminal.hostFor(), inputs);
      const { backend, principals } = await withFlagNamesInErrors(list, add);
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
    const plans = mappings.map((inputs) => previewTask(addition, terminal.hostFor(), inputs));
    return dryRunResult(await withFlagNamesInErrors(list, () => Promise.all(plans)));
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
    const { principal, removedFrom } = await removeAccess(terminal.hostFor(), inputs);
    const outcome = removedFrom.length > 0 ? `was removed from ${removedFrom.join(" and ")}` : "has no entry to remove";
    return { json: { principal, removedFrom }, text: `${principal} ${outcome}.` };
  },
  async dryRun(values, terminal) {
    const [inputs = {}] = (await mappingsOf(values)).mappings;
    return dryRunResult([await previewTask(removal, terminal.hostFor(), inputs)]);
  },
};

/** Validates everything before anything is written. A named owner declares all its principals at once. */
async function mappingsOf(values: Values): Promise<{ mappings: Values[]; list: string | undefined }> {
  const { inputs, list } = mappingInputs(values);
  const args = (await withFlagNamesInErrors(list, () => parseArguments(awsAuthMapping, inputs, []))) as Args;
  const each = splitByPrincipal(args);
  if (each.length === 0) throw new UsageError("name a principal with --role-arn, --user-arn or --account");
  const mappings = args.owner === undefined ? each.map((own) => ({ ...inputs, ...own })) : [inputs];
  return { mappings, list: mappings.length === 1 ? list : undefined };
}
