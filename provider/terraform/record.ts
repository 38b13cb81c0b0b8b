/** The attribute `record`: a resource's state, less the credentials that the provider block has lent it. */

import { type AssumeRole, awsArguments } from "../aws/arguments";
import { withExternalIdVariables } from "../aws/commands";
import { withIdentity } from "../core/edits";
import { UserError } from "../core/errors";
import type { Resource } from "../core/resource";
import { openState, type State } from "../core/state";
import { digest, hasUnknown, parseJson, type Values } from "../core/values";
import { snakeCase } from "../core/wording";
import { selectContext } from "../kubernetes/kubeconfig/context";
import type { Call } from "./call";
import { awsSettings, clusterSettings } from "./settings";
import type { Attributes } from "./values";

interface Stored extends State {
  /** The block gave the kubeconfig, which led to this cluster. */
  readonly providerCluster?: string;
  /** The block gave a role with an external id. */
  readonly providerExternalId?: true;
}

/** Stands for a kubeconfig that the block no longer gives. It differs from any other, so an update is planned. */
const FORMER_KUBECONFIG = "(the provider block's former kubeconfig)";

/** The provider block cannot say, at present, how to reach what a resource has made. */
export class UnreachableRecord extends UserError {}

/** Tells clusters apart without a credential. A tunnel's port may change on each run, so there the CA stands for it. */
function clusterOf({ kubeconfig, context }: Values): string | undefined {
  if (kubeconfig === undefined || hasUnknown([kubeconfig, context])) return undefined;
  const selected = selectContext(kubeconfig, context as string | undefined);
  if ("message" in selected) return undefined;
  const { origin, hostname, pathname } = selected.server;
  const authority = selected.cluster["certificate-authority-data"];
  const isLocal = /^(localhost|127\.[\d.]+|\[::1\])$/.test(hostname);
  const server = isLocal && authority ? `local cluster with CA ${digest(authority).slice(0, 12)}` : origin;
  return server + pathname.replace(/\/$/, "");
}

function open({ record }: Attributes): Stored {
  return openState(parseJson(String(record)));
}

function rolesOf({ assumeRoles }: Values): Partial<AssumeRole>[] {
  return Array.isArray(assumeRoles) ? assumeRoles : [];
}

/** `attributes` show which arguments the resource has itself. */
function borrowsExternalId(attributes: Attributes, { inputs }: State): boolean {
  return attributes.assume_roles === null && rolesOf(inputs).some(({ externalId }) => externalId);
}

/** The state with outputs that may be stored: a kubeconfig names a variable in place of the block's external id. */
export function withStorableOutputs<T extends State>(resource: Resource, attributes: Attributes, state: T): T {
  if (!borrowsExternalId(attributes, state)) return state;
  const assumeRoles = withExternalIdVariables(rolesOf(state.inputs));
  return { ...state, outputs: withIdentity(resource, state, { ...state.inputs, assumeRoles }).outputs };
}

/** Without a `state`, this cleans the attributes' own record. */
export function recordOf(resource: Resource, attributes: Attributes, given: Stored = open(attributes)): string {
  const state = withStorableOutputs(resource, attributes, given);
  const inputs = { ...state.inputs };
  const lent: { providerCluster?: string | undefined; providerExternalId?: true } = {};
  if (attributes.kubeconfig === null && "kubeconfig" in inputs) {
    lent.providerCluster = clusterOf(inputs);
    delete inputs.kubeconfig;
    if (attributes.context === null) delete inputs.context;
  }
  if (borrowsExternalId(attributes, state)) {
    lent.providerExternalId = true;
    inputs.assumeRoles = rolesOf(inputs).map(({ externalId: _, ...role }) => role);
  }
  return JSON.stringify({ ...state, inputs, ...lent });
}

/** The stored state, as if it had been applied with the block's present credentials. So a new token is no change. */
export function stateIn({ defaults }: Call, stored: Attributes): State {
  const { providerCluster, providerExternalId, ...state } = open(stored);
  let { inputs } = state;
  if (providerCluster !== undefined) {
    const present = { ...clusterSettings(defaults), ...inputs };
    inputs = clusterOf(present) === providerCluster ? present : { ...inputs, kubeconfig: FORMER_KUBECONFIG };
  }
  if (providerExternalId) {
    const withId = (role: Partial<AssumeRole>, at: number): object => {
      const { roleArn, externalId } = rolesOf(defaults)[at] ?? {};
      return externalId && roleArn === role.roleArn ? { ...role, externalId } : role;
    };
    inputs = { ...inputs, assumeRoles: rolesOf(inputs).map(withId) };
  }
  return { ...state, inputs };
}

/**
 * The stored state with the provider block's present identity, since the one that applied it may no longer work. The
 * region is kept, because that is where the resource is.
 */
export function stateToActOn(call: Call, stored: Attributes): State {
  const { type, defaults } = call;
  const { providerCluster, providerExternalId, inputs: own } = open(stored);
  const state = stateIn(call, stored);
  if (state.inputs.kubeconfig === FORMER_KUBECONFIG) {
    const present = clusterOf({ ...clusterSettings(defaults), ...own });
    const now = present ? `now leads to ${present}` : "is not known or not valid";
    throw new UnreachableRecord(`it was applied to ${providerCluster}, but the provider block's kubeconfig ${now}.`);
  }
  if (type.resource.usesAws?.(state.inputs) === false) return state;
  if (hasUnknown(awsSettings(defaults))) {
    if (providerExternalId) throw new UnreachableRecord("the provider block's assume_roles is not known yet.");
    return state;
  }
  const inputs = { ...state.inputs };
  for (const name of Object.keys(awsArguments)) {
    if (name === "region" || stored[snakeCase(name)] !== null) continue;
    if (name in defaults) inputs[name] = defaults[name];
    else delete inputs[name];
  }
  return withIdentity(type.resource, state, inputs);
}
