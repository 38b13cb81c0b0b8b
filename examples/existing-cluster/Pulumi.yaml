name: existing-cluster
description: Access and settings for a cluster that eksctl or @pulumi/eks made
runtime: nodejs
