import { z } from "zod";
import { text } from "../core/arguments";
import { assumeRole } from "./arguments";

const webIdentity = assumeRole
  .pick({ roleArn: true, sessionName: true, policy: true, policyArns: true })
  .extend({ webIdentityToken: text.optional(), webIdentityTokenFile: text.optional() })
  .refine(
    (role) => (role.webIdentityToken === undefined) !== (role.webIdentityTokenFile === undefined),
    "needs either webIdentityToken or webIdentityTokenFile",
  );

/** The AWS provider's settings that hold a credential or a path. They are no arguments, because state holds those. */
export const configuredCredentials = z.object({
  accessKey: text.optional(),
  secretKey: text.optional(),
  token: text.optional(),
  assumeRoleWithWebIdentity: webIdentity.optional(),
});

export type ConfiguredCredentials = z.output<typeof configuredCredentials>;
export type WebIdentity = z.output<typeof webIdentity>;
