import type { Context, Handler, WireFormat } from "./service";

/** By operation name: its method and path, such as `GET /clusters/{name}`, and what it does. */
export type Routes<Given = Context> = Record<string, [route: string, handler: Handler<Given>]>;

function epochSeconds(this: Record<string, unknown>, key: string, value: unknown): unknown {
  const original = this[key];
  return original instanceof Date ? original.getTime() / 1000 : value;
}

/** The wire format of EKS. Path labels, query and body make one input, named as in the SDK's request types. */
export function restJson<Given = Context>(routes: Routes<Given>): WireFormat<Given> {
  const table = Object.entries(routes).map(([name, [route, handler]]) => {
    return { name, handler, pattern: new RegExp(`^${route.replace(/\{(\w+)\}/g, "(?<$1>[^/]+)")}$`) };
  });
  const headers = { "content-type": "application/json" };
  return {
    handlers: Object.fromEntries(table.map(({ name, handler }) => [name, handler])),
    parse({ method, url, body }) {
      for (const { name, handler, pattern } of table) {
        const match = pattern.exec(`${method} ${url.pathname}`);
        if (!match) continue;
        const input = JSON.parse(body || "{}");
        for (const [key, value] of url.searchParams) input[key] = key in input ? [input[key], value].flat() : value;
        for (const [label, value] of Object.entries(match.groups ?? {})) input[label] = decodeURIComponent(value);
        return {
          name,
          input,
          async run(context) {
            return { status: 200, headers, body: JSON.stringify(await handler(input, context), epochSeconds) };
          },
        };
      }
      return undefined;
    },
    formatError: ({ status, code, message }) => ({
      status,
      headers: { ...headers, "x-amzn-errortype": code },
      body: JSON.stringify({ message }),
    }),
  };
}
