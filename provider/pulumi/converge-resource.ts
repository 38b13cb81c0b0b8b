import * as pulumi from "@pulumi/pulumi";
import { isRecord, type Path } from "../core/values";
import { INHERITED, inheritAwsSettings, isAwsProvider, unsupportedFor } from "./aws-settings";
import { PROVIDER_STUB } from "./stub";
import { CONTEXT_KEY } from "./wire";

/** What the program needs to know of a resource, without loading the resource itself. */
export interface Declaration {
  readonly kind: string;
  readonly outputs: readonly string[];
  readonly identifiedBy?: string;
  /** Arguments that are always secret. */
  readonly credentials?: readonly string[];
}

/** The program's side of every resource: a dynamic resource whose provider is the stub. */
export abstract class ConvergeResource extends pulumi.CustomResource {
  protected constructor(declaration: Declaration, name: string, args: object, opts: pulumi.CustomResourceOptions = {}) {
    const { kind, outputs, identifiedBy, credentials = [] } = declaration;
    const type = `pulumi-nodejs:dynamic/eks-converge:${kind}`;
    const given: pulumi.Inputs = { ...args };
    const inherited = inheritAwsSettings(opts);
    const inputs = { ...given };
    for (const name of credentials) if (given[name] != null) inputs[name] = pulumi.secret(given[name]);
    for (const setting of INHERITED) {
      const fallback = inherited.then(({ values }) => values[setting]);
      const value = given[setting];
      inputs[setting] = value === undefined ? fallback : pulumi.output(value).apply((known) => known ?? fallback);
    }
    const context = {
      kind,
      urn: urnOf(name, type, opts.parent),
      organization: organization(),
      secretPaths: findSecrets(inputs, []),
      unsupportedSettings: inherited.then((settings) => unsupportedFor(given, settings)),
      preview: pulumi.runtime.isDryRun() || undefined,
    };
    const placeholders = Object.fromEntries(outputs.map((output) => [output, undefined]));
    const props = { ...placeholders, ...inputs, [CONTEXT_KEY]: context, __provider: PROVIDER_STUB };
    // An aws.Provider lends its settings, but cannot serve this resource.
    const { providers: _, ...options } = opts as pulumi.CustomResourceOptions & { providers?: unknown };
    super(type, name, props, isAwsProvider(opts.provider) ? { ...options, provider: undefined } : options);

    // In the preview of an update every output is unknown, although these cannot change while the id stays.
    if (!pulumi.runtime.isDryRun()) return;
    const id = this.id.apply((known) => known);
    if (outputs.includes("clusterName")) Object.assign(this, { clusterName: id.apply(() => given.clusterName) });
    if (identifiedBy) Object.assign(this, { [identifiedBy]: id });
  }
}

/** Not an output: that would depend on the parent, and to depend on a component is to depend on all its children. */
function urnOf(name: string, type: string, parent: pulumi.Resource | undefined): Promise<string> {
  const urn = pulumi.createUrn(name, type, parent, pulumi.getProject(), pulumi.getStack());
  return new Promise((resolve) => urn.apply(resolve));
}

/** `setMocks` sets none unless asked, and users' unit tests must still run. This is a self-managed backend's name. */
function organization(): string {
  try {
    return pulumi.getOrganization();
  } catch {
    return "organization";
  }
}

async function findSecrets(input: unknown, path: Path): Promise<Path[]> {
  const value = await input;
  if (pulumi.Output.isInstance(value)) return (await pulumi.isSecret(value)) ? [path] : [];
  if (pulumi.Resource.isInstance(value)) return [];
  const children = Array.isArray(value) ? [...value.entries()] : isRecord(value) ? Object.entries(value) : [];
  return (await Promise.all(children.map(([key, child]) => findSecrets(child, [...path, key])))).flat();
}
