import { parseDocument } from "yaml";
import { z } from "zod";
import { formatPath } from "../core/values";

/** kubectl reads `name: 2024` as text. */
const label = z.union([z.string(), z.number().transform(String)]);

const userSchema = z.looseObject({
  token: z.string().nullish(),
  tokenFile: z.string().nullish(),
  exec: z
    .looseObject({
      command: z.string().min(1),
      args: z.array(label).nullish(),
      env: z.array(z.object({ name: z.string(), value: z.coerce.string() })).nullish(),
    })
    .nullish(),
});

/** The library drops these, and the requests would be made as someone else. */
const UNSUPPORTED = ["as-groups", "as-uid", "as-user-extra"];

const named = <Body extends z.ZodRawShape>(body: Body) => z.array(z.looseObject({ name: label, ...body })).nullish();

const kubeconfigSchema = z.looseObject({
  "current-context": label.nullish(),
  contexts: named({ context: z.looseObject({ cluster: label, user: label.nullish() }) }),
  clusters: named({ cluster: z.record(z.string(), z.unknown()) }),
  users: named({ user: userSchema.nullish() }),
});

/** The one context of a kubeconfig that is used. */
export interface KubeContext {
  readonly server: URL;
  readonly cluster: Readonly<Record<string, unknown>>;
  readonly user: Readonly<z.output<typeof userSchema>>;
}

export interface KubeconfigProblem {
  readonly path: "kubeconfig" | "context";
  readonly message: string;
}

function pasteDamage(text: string): string | undefined {
  if (/^\s*```/.test(text)) return "it is inside a Markdown fence";
  return text.includes("\u00A0") ? "it has non-breaking spaces" : undefined;
}

/** Messages give places and names, and never a value, which might be a credential. */
export function selectContext(kubeconfig: unknown, wanted: string | undefined): KubeContext | KubeconfigProblem {
  const invalid = (message: string): KubeconfigProblem => ({ path: "kubeconfig", message });
  let value = kubeconfig;
  if (typeof kubeconfig === "string") {
    if (kubeconfig.includes("\0")) return invalid("was saved as UTF-16 and read as UTF-8. Save it as UTF-8");
    // The parser's warnings quote the text.
    const document = parseDocument(kubeconfig.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n"), {
      merge: true,
      uniqueKeys: false,
      logLevel: "error",
    });
    const [error] = document.errors;
    if (error)
      return invalid(
        `is not valid YAML or JSON at line ${error.linePos?.[0].line} (${pasteDamage(kubeconfig) ?? error.code})`,
      );
    try {
      value = document.toJS();
    } catch {
      return invalid("has YAML aliases that are unresolved or run away");
    }
    if (value === null) return invalid("is empty");
    if (typeof value === "string") return invalid("must be the text of a kubeconfig, not its path or its base64");
  }
  const parsed = kubeconfigSchema.safeParse(value);
  if (!parsed.success) {
    const places = parsed.error.issues.map(({ path }) => formatPath(path) || "its top level");
    return invalid(`is not a kubeconfig: check ${places.join(", ")}`);
  }

  const { contexts, clusters, users, "current-context": current } = parsed.data;
  const names = (contexts ?? []).map(({ name }) => name);
  const name = wanted ?? (current || (names.length === 1 ? names[0] : undefined));
  const context = contexts?.find((each) => each.name === name)?.context;
  if (!context) {
    if (names.length === 0) return invalid("has no contexts");
    const problem =
      name === undefined ? "is needed, since there is no current-context" : `"${name}" is not in the kubeconfig`;
    return { path: "context", message: `${problem}. Choose one of: ${names.join(", ")}` };
  }
  const cluster = clusters?.find((each) => each.name === context.cluster)?.cluster;
  const user = users?.find((each) => each.name === context.user);
  if (!cluster) return invalid(`has no cluster "${context.cluster}", which context "${name}" names`);
  if (context.user && !user) return invalid(`has no user "${context.user}", which context "${name}" names`);
  const unsupported = UNSUPPORTED.find((key) => user?.user?.[key]);
  if (unsupported) return invalid(`gives user "${context.user}" "${unsupported}", which is not supported`);
  const server = String(cluster.server);
  if (!/^https?:\/\//.test(server) || !URL.canParse(server)) {
    return invalid(`gives cluster "${context.cluster}" no server URL that starts with https://`);
  }
  return { server: new URL(server), cluster, user: user?.user ?? {} };
}
