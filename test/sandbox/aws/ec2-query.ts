import { xml } from "./query";
import type { Handler, Service } from "./service";

/** The lists whose name on the wire is not their name in the SDK. */
const LISTS: Record<string, string> = {
  Filter: "Filters",
  InstanceId: "InstanceIds",
  LaunchTemplateVersion: "Versions",
  Owner: "OwnerIds",
  ResourceId: "Resources",
  SecurityGroupRuleId: "SecurityGroupRuleIds",
  SnapshotId: "SnapshotIds",
  Tag: "Tags",
  TagSpecification: "TagSpecifications",
  Value: "Values",
  VolumeId: "VolumeIds",
};

/** Turns `Filter.1.Value.2=x` back into the SDK's shape. Every value stays text. */
function unflatten(form: Record<string, string>): Record<string, any> {
  const input: Record<string, any> = {};
  for (const [path, value] of Object.entries(form)) {
    const words = path.split(".");
    const isIndex = (word = "") => /^\d+$/.test(word);
    const steps = words.map((word, at) => {
      if (isIndex(word)) return Number(word) - 1;
      return isIndex(words[at + 1]) ? (LISTS[word] ?? word) : word;
    });
    let parent = input;
    for (const [at, step] of steps.entries()) {
      parent[step] ??= at === steps.length - 1 ? value : typeof steps[at + 1] === "number" ? [] : {};
      parent = parent[step];
    }
  }
  return input;
}

/** EC2's own dialect of the query format: numbered lists in, `item` lists out, and another envelope for errors. */
export function ec2Query(handlers: Record<string, Handler>): Pick<Service, "parse" | "formatError"> {
  const reply = (status: number, document: object) => ({
    status,
    headers: { "content-type": "text/xml;charset=UTF-8" },
    body: xml(document, "item"),
  });
  return {
    parse({ body }) {
      const { Action: name = "", Version: _, ...form } = Object.fromEntries(new URLSearchParams(body));
      const handler = handlers[name];
      if (!handler) return undefined;
      const input = unflatten(form);
      return {
        name,
        input,
        run: async (context) =>
          reply(200, { [`${name}Response`]: { requestId: "sandbox", ...(await handler(input, context)) } }),
      };
    },
    formatError: ({ status, code, message }) =>
      reply(status, { Response: { Errors: { Error: { Code: code, Message: message } }, RequestID: "sandbox" } }),
  };
}
