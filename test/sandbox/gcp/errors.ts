import { AwsError } from "../aws/service";

/** `code` is Google's `reason`. The base class lets the AWS front's fault hooks, such as `failNext`, carry one. */
export class GceError extends AwsError {}

export const invalid = (field: string, value: unknown) =>
  new GceError(400, "invalid", `Invalid value for field '${field}': '${value}'.`);

export const notFound = (path: string) => new GceError(404, "notFound", `The resource '${path}' was not found`);

export const alreadyExists = (path: string) =>
  new GceError(409, "alreadyExists", `The resource '${path}' already exists`);

export const notReady = (path: string) => new GceError(400, "resourceNotReady", `The resource '${path}' is not ready`);
