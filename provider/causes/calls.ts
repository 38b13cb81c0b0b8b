/** Why the API server cannot call an admission webhook, a conversion webhook or an aggregated API. */
import type { Cause } from "./cause";
import { type EksContext, runKubectl } from "./commands";

/** Each failure as the API server words it: in the error of a call, and in the condition of an APIService. */
const WORDING = {
  "not-found": /service "[^"]*" not found|^ServiceNotFound/,
  "no-port": /no service port|^ServicePortError/,
  "no-endpoints": /no endpoints available|^MissingEndpoints|^EndpointsNotFound/,
  overlay: /Address is not allowed/,
  certificate: /x509: |tls: /,
  refused: /connection refused/,
  timeout: /deadline exceeded|Client\.Timeout|i\/o timeout|handshake timeout|timed out waiting/,
  unauthorized: /bad status from \S+ 40[13]$/,
} as const;

export type CallFailure = keyof typeof WORDING | "error";

export function callFailureIn(text: string): CallFailure {
  return (Object.keys(WORDING) as (keyof typeof WORDING)[]).find((each) => WORDING[each].test(text)) ?? "error";
}

/** What is known of the thing that is called. A failed request tells none of it. */
export interface Callee {
  /** It has a URL and no Service. */
  readonly byUrl?: boolean;
  readonly targetPort?: number | undefined;
  /** The object that makes the API server call it, if that may be deleted, as kubectl names it. */
  readonly registration?: readonly [kind: string, name: string] | undefined;
  readonly context?: EksContext | undefined;
}

export function callCause(message: string, failure: CallFailure, callee: Callee = {}): Cause {
  return { message, advice: callAdvice(failure, callee), permanent: failure === "no-port" || failure === "overlay" };
}

function callAdvice(failure: CallFailure, { byUrl, targetPort, registration, context }: Callee): string {
  if (byUrl && failure !== "certificate") return "Check that its URL is up, and that the control plane can reach it.";
  switch (failure) {
    case "not-found": {
      const remove = registration && context && runKubectl(["delete", ...registration], context);
      return `Install its controller. If that was removed on purpose, ${remove || "delete what it left behind"}.`;
    }
    case "no-port":
      return "Correct the Service, or the port that is asked of it.";
    case "no-endpoints":
      return "No pod behind its Service is ready. Check those pods, and that they have a node.";
    case "overlay":
      return "The control plane cannot reach pods on an overlay network. Run them with hostNetwork.";
    case "certificate":
      return "Its certificate does not check against its caBundle. Check whatever injects the CA, or restart its pods.";
    case "refused":
      return "Nothing listens on its port. Check its pods' logs and the Service's targetPort.";
    case "timeout": {
      const port = targetPort ? `port ${targetPort}` : "its target port, such as 9443,";
      return `The call timed out, which usually means a blocked port. Let the cluster's security group reach ${port} on the nodes.`;
    }
    case "unauthorized":
      return "Its pods are reached, but refuse the API server. Bind their service account to system:auth-delegator and extension-apiserver-authentication-reader, and restart them.";
    case "error":
      return "Check the logs of its pods.";
  }
}

// A message can quote the object's own values, so this matches only from its start.
const FAILED_CALL =
  /^(?:Internal error occurred: |storage is \(re\)initializing: .*?)?((?:failed calling webhook "[^"]+"|conversion webhook for .*? failed).*)/s;
const TO_URL = /Post "https:\/\/(?![^/"]*\.svc[:/"])/;

/** The cause, if this is the API server's message for a webhook that it could not call. */
export function failedCallCause(message: string): Cause | undefined {
  const [, failure] = FAILED_CALL.exec(message) ?? [];
  return failure
    ? callCause(withoutNoise(failure), callFailureIn(failure), { byUrl: TO_URL.test(failure) })
    : undefined;
}

/** A source port or the present time would make one lasting failure look like many. */
function withoutNoise(message: string): string {
  return message.replace(/:\d+->/g, "->").replace(/current time \S+/g, "the current time");
}
