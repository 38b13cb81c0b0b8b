name: cluster-access
description: Waits until an EKS cluster really answers, and then gives an IAM role access to it
runtime: nodejs
# A file, not its folder: for a folder Pulumi would run the entry point of the nearest package.json, which is the library.
main: examples/cluster-access/index.ts
