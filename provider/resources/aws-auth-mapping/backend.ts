interface Wanted {
  readonly backend?: string | undefined;
  readonly roleMappings?: readonly { readonly policies?: readonly unknown[] | undefined }[] | undefined;
  readonly userMappings?: readonly { readonly policies?: readonly unknown[] | undefined }[] | undefined;
  readonly nodeRoles?: readonly { readonly type?: string | undefined }[] | undefined;
}

/** aws-auth cannot hold a policy, and Auto Mode's nodes need one. */
export function needsPolicies({ roleMappings = [], userMappings = [], nodeRoles = [] }: Wanted): boolean {
  const declared = [roleMappings, userMappings].flat().some((mapping) => mapping?.policies?.length);
  return declared || nodeRoles.some((node) => node?.type === "auto");
}

/** Components ask this too, before the arguments are validated, to put the mapping before or after the gate. */
export function usesAccessEntries(wanted: Wanted, authenticationMode: string | undefined): boolean {
  if ((wanted.backend ?? "auto") !== "auto") return wanted.backend === "accessEntries";
  return authenticationMode === "API" || needsPolicies(wanted);
}
