import type { Context, Handler, Service, WireFormat } from "./service";

export function xml(value: unknown, member = "member"): string {
  if (value instanceof Date) return value.toISOString();
  if (Array.isArray(value)) return value.map((each) => xml({ [member]: each }, member)).join("");
  if (typeof value !== "object") return String(value).replace(/[<>&]/g, (mark) => `&#${mark.charCodeAt(0)};`);
  return Object.entries(value ?? {})
    .filter(([, child]) => child !== undefined)
    .map(([tag, child]) => `<${tag}>${xml(child, member)}</${tag}>`)
    .join("");
}

/** The wire format of STS and CloudFormation: a form in, XML out. Every input value is text. */
export function query<Given = Context>(handlers: Record<string, Handler<Given>>): WireFormat<Given> {
  const reply = (status: number, document: object) => ({
    status,
    headers: { "content-type": "text/xml" },
    body: xml(document),
  });
  return {
    handlers,
    parse({ body }) {
      const { Action: name = "", Version: _, ...input } = Object.fromEntries(new URLSearchParams(body));
      const handler = handlers[name];
      if (!handler) return undefined;
      return {
        name,
        input,
        run: async (context) =>
          reply(200, { [`${name}Response`]: { [`${name}Result`]: await handler(input, context) } }),
      };
    },
    formatError: ({ status, code, message }) =>
      reply(status, {
        ErrorResponse: { Error: { Type: status < 500 ? "Sender" : "Receiver", Code: code, Message: message } },
      }),
  };
}

/** The same for STS and CloudFormation. */
export const QUERY_FAILURES: Service["failures"] = {
  unknownKey: [403, "InvalidClientTokenId"],
  badSignature: [403, "SignatureDoesNotMatch"],
  misdated: [403, "SignatureDoesNotMatch"],
  expired: [403, "ExpiredToken"],
  denied: [403, "AccessDenied"],
  throttled: [400, "Throttling"],
  unavailable: [503, "ServiceUnavailable"],
};
