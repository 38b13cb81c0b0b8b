#!/usr/bin/env node
import { parseArgs } from "node:util";
import { ArgumentError, codeOf, messageOf } from "../core/errors";
import { apply } from "../core/lifecycle";
import { Runtime } from "../core/runtime";
import { parseJson } from "../core/values";
import { token } from "./token";

const USAGE = "Usage: eks-converge token CLUSTER [--region REGION] [--profile PROFILE] [--assume-roles JSON]";

async function main(): Promise<void> {
  const text = { type: "string" } as const;
  const options = { region: text, profile: text, "assume-roles": text };
  const { values, positionals } = parseArgs({ options, allowPositionals: true });
  const [command, clusterName] = positionals;
  if (command !== "token" || !clusterName) {
    console.error(USAGE);
    process.exitCode = 2;
    return;
  }
  const { region, profile, "assume-roles": roles } = values;
  const inputs = {
    clusterName,
    region,
    profile,
    assumeRoles: roles && (parseJson(roles) ?? roles),
    stallTimeout: "30s",
  };
  const host = { runtime: new Runtime(), signal: new AbortController().signal, progress() {}, warn: console.error };
  const { outputs } = await apply(token, host, { inputs, secretPaths: [], owner: "" });
  console.log(JSON.stringify(outputs));
}

main().catch((error: unknown) => {
  console.error(messageOf(error));
  const misused = error instanceof ArgumentError || codeOf(error)?.startsWith("ERR_PARSE_ARGS");
  if (misused) console.error(USAGE);
  process.exitCode = misused ? 2 : 1;
});
