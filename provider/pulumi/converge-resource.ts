import * as pulumi from "@pulumi/pulumi";
import { mapValues } from "../core/values";
import { inheritAwsSettings, mayInherit } from "./aws-settings";
import { detached, orInPreview } from "./outputs";
import { presentKubeconfig, programIdentity } from "./program-identity";
import { INHERITED, KUBECONFIG_IDENTITY } from "./stack-config";
import { PROVIDER_STUB } from "./stub";
import { finalOf, mayOverride, secretPathsIn, Transformed, watchTransforms } from "./transforms";
import { CONTEXT_KEY, type Context, FINAL_KEY, STATE_KEY, TYPE_PREFIX } from "./wire";

/** What the program needs to know of a resource, without loading the resource itself. */
export interface ResourceDescription {
  readonly kind: string;
  readonly outputs: readonly string[];
  readonly identifiedBy?: string;
  readonly precedesDeletes?: boolean;
  /** Arguments that are always secret. */
  readonly credentials?: readonly string[];
}

/** The program's side of every resource: a dynamic resource whose provider is the stub. */
export abstract class ConvergeResource<Args extends object> extends pulumi.CustomResource {
  protected static meta: ResourceDescription;

  constructor(name: string, args: Args, opts: pulumi.CustomResourceOptions = {}) {
    const { kind, outputs, identifiedBy, precedesDeletes, credentials = [] } = new.target.meta;
    const type = TYPE_PREFIX + kind;
    const given: pulumi.Inputs = { ...args };
    const inherited = inheritAwsSettings(opts);
    const inputs = { ...given };
    for (const name of credentials) if (given[name] != null) inputs[name] = pulumi.secret(given[name]);
    // A setting that nothing sets is left out, so that a transformation can give it a default as on any resource.
    for (const setting of INHERITED.filter((each) => given[each] !== undefined || mayInherit(each, opts))) {
      const fallback = inherited.then(({ values }) => values[setting]);
      const value = given[setting];
      inputs[setting] = value === undefined ? fallback : pulumi.output(value).apply((known) => known ?? fallback);
    }
    const transformed = new Transformed({ props: inputs, opts }, stopCapturingStacks);
    const urn = urnOf(name, type, opts.parent);
    // By then the transformations have run, and the parents have registered their transforms.
    const final = urn.then(() => watchTransforms(transformed.final.opts)).then(() => transformed.final);
    // The paths are stored, so they keep the order of the arguments.
    const inOrder = mapValues(inputs, () => undefined);
    const context = {
      kind,
      urn,
      organization: organization(),
      secretPaths: final.then(({ props }) => secretPathsIn({ ...inOrder, ...props })),
      identity: programIdentity(given, inputs, inherited, opts),
      preview: pulumi.runtime.isDryRun() || undefined,
    };
    const placeholders = Object.fromEntries(
      [...outputs, STATE_KEY, "stateVersion"].map((output) => [output, undefined]),
    );
    const hidden = { [CONTEXT_KEY]: context, [FINAL_KEY]: final.then((last) => finalOf(last.opts)) };
    const props = { ...placeholders, ...inputs, ...hidden, __provider: PROVIDER_STUB };
    const transformations = [transformed.transformation, ...(opts.transformations ?? [])];
    const { stackTraceLimit } = Error;
    try {
      super(type, name, props, { ...servable(`${kind} "${name}"`, opts), transformations });
    } finally {
      Error.stackTraceLimit = stackTraceLimit;
    }

    if (outputs.includes("kubeconfig")) {
      // With an unknown kubeconfig, a preview shows each object of a Kubernetes provider as updated or deleted.
      useForecast(this, outputs);
      const overridable = final.then((last) => mayOverride(last, inputs, KUBECONFIG_IDENTITY));
      Object.assign(this, { kubeconfig: presentKubeconfig(this, context.identity, overridable) });
    }

    if (precedesDeletes && !pulumi.runtime.isDryRun()) failProgramUnlessFinished(this, `${kind} "${name}"`);

    // In the preview of an update every output is unknown, although these cannot change while the id stays.
    if (!pulumi.runtime.isDryRun()) return;
    const id = this.id.apply((known) => known);
    const { props: sent, opts: options } = transformed.final;
    const keepsOldName = options.ignoreChanges?.some((path) => path === "clusterName" || path === "*");
    if (outputs.includes("clusterName") && !keepsOldName) {
      Object.assign(this, { clusterName: id.apply(() => detached(sent.clusterName)) });
    }
    if (outputs.includes("values")) {
      // The preview of a create or an update gives the inputs back as outputs, so the paths would pass for their values.
      // It has no `stateVersion`, and that makes them unknown.
      const { stateVersion, values } = this as unknown as Record<"stateVersion" | "values", pulumi.Output<unknown>>;
      Object.assign(this, { values: stateVersion.apply(() => values) });
    }
    if (identifiedBy) Object.assign(this, { [identifiedBy]: id });
  }
}

/**
 * The SDK formats four stack traces for each property, and prints them only when asked to debug leaked promises. That is a
 * third of the time of a large program. It sets its own limit for the trace that gives a resource's source position.
 */
function stopCapturingStacks(): void {
  if (!process.env.PULUMI_DEBUG_PROMISE_LEAKS) Error.stackTraceLimit = 0;
}

/**
 * With `--continue-on-error` the engine goes on to its deletes after a resource has failed or been skipped, unless the
 * program fails too. The SDK tells the program only by leaving every property unknown, even one that is a constant.
 */
function failProgramUnlessFinished(resource: pulumi.Resource, subject: string): void {
  const { isKnown } = (resource as unknown as { readonly __provider: { readonly isKnown: Promise<boolean> } })
    .__provider;
  void isKnown.then(
    (finished) => {
      if (!finished) throw new pulumi.RunError(`${subject} has not finished, so this run deletes nothing.`);
    },
    // The SDK reports a registration that has failed.
    () => {},
  );
}

/** In the preview of an update the engine answers with the inputs that `check` returned, which hold the forecast. */
function useForecast(resource: pulumi.Resource, names: readonly string[]): void {
  if (!pulumi.runtime.isDryRun()) return;
  const outputs = resource as unknown as Record<string, pulumi.Output<unknown>>;
  const context = outputs[CONTEXT_KEY] as pulumi.Output<Context | undefined>;
  for (const name of names) {
    const expected = context.apply((known) => known?.forecast?.[name] ?? pulumi.unknown);
    outputs[name] = orInPreview(resource, outputs[name] as pulumi.Output<unknown>, expected);
  }
}

/** The options as a dynamic provider can follow them. */
function servable(subject: string, opts: pulumi.CustomResourceOptions): pulumi.CustomResourceOptions {
  const { providers: _, provider, ...options } = opts as pulumi.CustomResourceOptions & { providers?: unknown };
  if (options.import !== undefined || options.id !== undefined) {
    throw new pulumi.RunError(
      `${subject} cannot be imported or read by id. Declare it without the "import" and "id" options: ` +
        "a create changes only what differs from the live state.",
    );
  }
  const from = (provider as { __pulumiType?: string } | undefined)?.__pulumiType?.split(":").at(-1);
  if (!provider || from === "pulumi-nodejs") return { ...options, provider };
  // Another package's provider cannot serve this resource. A cloud's lends its settings, and a cluster's its order.
  if (from !== "kubernetes") return options;
  return pulumi.mergeOptions(options, { dependsOn: provider });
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
