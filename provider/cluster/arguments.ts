import { z } from "zod";
import { duration } from "../core/arguments";

export const readinessArguments = {
  stableFor: duration.default("3s").describe("How long every probe of the endpoint must succeed."),
  checkEndpoint: z
    .boolean()
    .default(true)
    .describe("Probe the endpoint. Turn it off on a runner with no route to it, to rely on EKS's status alone."),
};
