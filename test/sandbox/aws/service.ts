import type { IncomingHttpHeaders } from "node:http";
import type { Caller, Rejection } from "./iam";

export class AwsError extends Error {
  constructor(
    readonly status: number,
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

export interface HttpRequest {
  method: string;
  url: URL;
  headers: IncomingHttpHeaders;
  body: string;
}

export interface HttpReply {
  status: number;
  headers: Record<string, string>;
  body: string;
}

export interface Context {
  caller: Caller;
  account: string;
  region: string;
}

/** The calls that get a caller its first credentials are not signed. The region is the host name's, if it has one. */
export type UnsignedContext = Pick<Context, "region"> & Pick<HttpRequest, "headers">;

export type Handler<Given = Context> = (input: any, context: Given) => object | Promise<object>;

/** A request that a service has understood, and has not yet acted on. */
export interface Operation<Given = Context> {
  name: string;
  input: Record<string, any>;
  run(context: Given): Promise<HttpReply>;
}

/** The ways in which any call can fail. Each service has its own status and code for them. */
export type CommonFailure = Rejection | "misdated" | "denied" | "throttled" | "unavailable";

/** How a service's requests and errors are written. */
export interface WireFormat<Given> {
  /** By the operation's name, for a test that leaves out the wire. */
  handlers?: Record<string, Handler<Given>>;
  parse(request: HttpRequest): Operation<Given> | undefined;
  formatError(error: AwsError): HttpReply;
}

export interface Service extends WireFormat<Context> {
  /** Its name in signatures, in IAM actions and in `AWS_ENDPOINT_URL_*`. */
  name: string;
  /** Its names in `AWS_ENDPOINT_URL_*`, if `name` is not that. */
  endpointNames?: string[];
  failures: Record<CommonFailure, [status: number, code: string]>;
  /** How far a signature's date may be from the service's clock. By default 5 minutes. */
  dateToleranceMinutes?: number;
  parseUnsigned?: WireFormat<UnsignedContext>["parse"];
}
