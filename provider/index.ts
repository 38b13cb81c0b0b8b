export * from "./pulumi/resources.generated";
