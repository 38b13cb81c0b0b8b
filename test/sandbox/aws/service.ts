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

export type Handler = (input: any, context: Context) => object | Promise<object>;

/** A request that a service has understood, and has not yet acted on. */
export interface Operation {
  name: string;
  input: Record<string, any>;
  run(context: Context): Promise<HttpReply>;
}

/** The ways in which any call can fail. Each service has its own status and code for them. */
export type CommonFailure = Rejection | "misdated" | "denied" | "throttled" | "unavailable";

export interface Service {
  /** Its name in signatures, in IAM actions and in `AWS_ENDPOINT_URL_*`. */
  name: string;
  failures: Record<CommonFailure, [status: number, code: string]>;
  /** How far a signature's date may be from the service's clock. By default 5 minutes. */
  dateToleranceMinutes?: number;
  parse(request: HttpRequest): Operation | undefined;
  formatError(error: AwsError): HttpReply;
}
