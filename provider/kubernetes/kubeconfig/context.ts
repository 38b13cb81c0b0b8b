import { parseDocument } from "yaml";
import type { ArgumentProblem } from "../../core/errors";
import { formatPath, leaves } from "../../core/values";
import { isProxyAddress, PROXY_SCHEMES } from "../../network/proxy";
import { AUTH_PROVIDERS } from "./auth-provider";
import { type KubeContext, kubeconfigSchema, type UserEntry } from "./schema";

function pasteMistake(text: string): string | undefined {
  if (/^\s*```/.test(text)) return "it is inside a Markdown fence";
  return text.includes("\u00A0") ? "it has non-breaking spaces" : undefined;
}

/**
 * The context to use, or why there is none. Messages name only the contexts that exist. Any other value might be a
 * credential in the wrong place.
 */
export function selectContext(kubeconfig: unknown, wanted: string | undefined): KubeContext | ArgumentProblem {
  const invalid = (message: string): ArgumentProblem => ({ path: "kubeconfig", message });
  let value = kubeconfig;
  if (typeof kubeconfig === "string") {
    if (kubeconfig.includes("\0")) return invalid("was saved as UTF-16 and read as UTF-8. Save it as UTF-8");
    // The parser's warnings quote the kubeconfig, so they are turned off.
    const document = parseDocument(kubeconfig.replace(/^\uFEFF/, "").replace(/\r\n?/g, "\n"), {
      merge: true,
      uniqueKeys: false,
      logLevel: "error",
    });
    // kubectl reads only the first document, and a file often ends with "---", so more documents are no error.
    const error = document.errors.find(({ code }) => code !== "MULTIPLE_DOCS");
    if (error)
      return invalid(
        `is not valid YAML or JSON at line ${error.linePos?.[0].line} (${pasteMistake(kubeconfig) ?? error.code})`,
      );
    try {
      value = document.toJS();
    } catch {
      return invalid("has YAML aliases that are unresolved or run away");
    }
    if (value === null) return invalid("is empty");
    if (typeof value === "string") return invalid("must be the content of a kubeconfig, not its path or its base64");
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
    const problem = wanted ? "is not in the kubeconfig" : "is needed, since current-context names none";
    return { path: "context", message: `${problem}. Choose one of: ${names.join(", ")}` };
  }
  const cluster = clusters?.find((each) => each.name === context.cluster)?.cluster;
  const user = users?.find((each) => each.name === context.user);
  if (!cluster) return invalid(`lacks the cluster that context "${name}" names`);
  if (context.user && !user) return invalid(`lacks the user that context "${name}" names`);
  const problem = userProblem(user?.user ?? {});
  if (problem) return invalid(`gives the user of context "${name}" ${problem}`);
  if (cluster["proxy-url"] && !isProxyAddress(cluster["proxy-url"])) {
    return invalid(`gives the cluster of context "${name}" a "proxy-url" that is not ${PROXY_SCHEMES}`);
  }
  // kubectl takes a bare host and port for plain HTTP.
  const server = URL.parse((cluster.server ?? "").replace(/^(?=[^/]+:\d+\/?$)/, "http://"));
  if (!server || !/^https?:$/.test(server.protocol)) {
    return invalid(`gives the cluster of context "${name}" no server URL that starts with https://`);
  }
  return { name: name ?? "", namespace: context.namespace || undefined, server, cluster, user: user?.user ?? {} };
}

function userProblem(user: UserEntry): string | undefined {
  const provider = user["auth-provider"]?.name;
  if (provider !== undefined && !AUTH_PROVIDERS.includes(provider)) {
    return `the "auth-provider" "${provider}", which is not supported. Use an exec plugin`;
  }
  const fields = ["as", "as-uid", "as-groups", "as-user-extra"] as const;
  const given = fields.filter((field) => Object.keys(user[field] ?? {}).length > 0);
  if (given.length > 0 && !user.as) return `"${given[0]}" without "as"`;
  const broken = given.find((field) => [...leaves(user[field])].some(([, value]) => /\p{Cc}/u.test(String(value))));
  return broken && `an "${broken}" with a line break or another control character`;
}
